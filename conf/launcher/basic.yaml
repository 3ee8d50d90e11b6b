# @package _global_
# Jobs run one after another.
