import numpy as np

from platojax.devices import map_jobs


def test_jobs_come_back_in_order_from_chunks_that_do_not_divide_them():
    jobs, reports = np.arange(7.0), []
    found = map_jobs(lambda job, scale, power: scale * job**power, jobs, 3.0, 2, 10**7, lambda *at: reports.append(at))
    np.testing.assert_allclose(found, 3 * jobs**2)
    assert reports[-1] == (7, 7)
