kinds: {regressors: true}
