"""Computes with dpnp on the GPU, and compares with numpy."""

import dpnp
import numpy

host: numpy.ndarray = numpy.random.default_rng(1).uniform(-4, 4, (24, 32)).astype("f4")
device: dpnp.ndarray = dpnp.asarray(host, device="gpu")
CASES: list[str] = [
    "np.sum(np.sin(a) * a + 1, axis=1)",
    "np.cumsum(np.exp(a / 4), axis=0)",
    "np.sort(a, axis=1)",
    "np.argmax(a, axis=0)",
    "np.where(a > 0, a.astype('i4') % 3, -1)",
    "a[a > 1]",
    "a.T.copy() * np.arange(24, dtype='f4')",
]
for case in CASES:
    found = dpnp.asnumpy(eval(case, {"np": dpnp, "a": device}))
    expected = eval(case, {"np": numpy, "a": host})
    if found.shape != expected.shape or not numpy.allclose(found, expected, rtol=1e-5, atol=1e-5):
        raise SystemExit(f"the results of {case} differ")
print("on", device.sycl_device.backend.name)
