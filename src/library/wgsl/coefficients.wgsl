// Written by coefficients.py. Do not edit.

// Each constant as the sum of three `f32`s, and as a `Wide`.
const PI = vec3(0x1.921fb6p1f, -0x1.777a5cp-24f, -0x1.ee59dap-49f);
const WIDE_PI = Wide(0xc90fdaa22168c235lu, 1, false);
const INVERSE_PI = vec3(0x1.45f306p-2f, 0x1.b9391p-27f, 0x1.529fc2p-53f);
const WIDE_INVERSE_PI = Wide(0xa2f9836e4e44152alu, -2, false);
const LN_2 = vec3(0x1.62e43p-1f, -0x1.05c61p-29f, -0x1.950d88p-54f);
const WIDE_LN_2 = Wide(0xb17217f7d1cf79aclu, -1, false);
const LN_10 = vec3(0x1.26bb1cp1f, -0x1.12aabap-25f, -0x1.3e915ap-50f);
const WIDE_LN_10 = Wide(0x935d8dddaaa8ac17lu, 1, false);
const LOG2_E = vec3(0x1.715476p0f, 0x1.4ae0cp-26f, -0x1.e8883p-52f);
const WIDE_LOG2_E = Wide(0xb8aa3b295c17f0bclu, 0, false);
const LOG2_10 = vec3(0x1.a934fp1f, 0x1.2f346ep-24f, 0x1.5fc926p-51f);
const WIDE_LOG2_10 = Wide(0xd49a784bcd1b8afelu, 1, false);
const LOG10_2 = vec3(0x1.344136p-2f, -0x1.ec10cp-27f, -0x1.0cee0ep-54f);
const WIDE_LOG10_2 = Wide(0x9a209a84fbcff799lu, -2, false);
const LOG10_E = vec3(0x1.bcb7b2p-2f, -0x1.5b235ep-27f, -0x1.cd5954p-54f);
const WIDE_LOG10_E = Wide(0xde5bd8a937287195lu, -2, false);
const HALF_LN_2PI = vec3(0x1.d67f1cp-1f, 0x1.0c97d6p-26f, 0x1.29a4a6p-51f);
const WIDE_HALF_LN_2PI = Wide(0xeb3f8e4325f5a535lu, -1, false);

// The digits of 2 / pi, from the one before the point.
const TWO_OVER_PI_32 = array(
    0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
    0xfe5163abu,
);

// The digits of 2 / pi, from the one before the point.
const TWO_OVER_PI_64 = array(
    0x0000000000000000lu, 0xa2f9836e4e441529lu, 0xfc2757d1f534ddc0lu, 0xdb6295993c439041lu,
    0xfe5163abdebbc561lu, 0xb7246e3a424dd2e0lu, 0x06492eea09d1921clu, 0xfe1deb1cb129a73elu,
    0xe88235f52ebb4484lu, 0xe99c7026b45f7e41lu, 0x3991d639835339f4lu, 0x9c845f8bbdf9283blu,
    0x1ff897ffde05980flu, 0xef2f118b5a0a6d1flu, 0x6d367ecf27cb09b7lu, 0x4f463f669e5fea2dlu,
    0x7527bac7ebe5f17blu, 0x3d0739f78a5292ealu, 0x6bfb5fb11f8d5d08lu, 0x56033046fc7b6bablu,
);

// exp(x) = 1 + x + x^2 P(x)
// P is within 2^-29.4 on [-0.347, 0.348].
fn exp_series(x: f32) -> f32 {
    var sum = 0x1.a14e62p-13f;
    sum = fma(sum, x, 0x1.6d44b8p-10f);
    sum = fma(sum, x, 0x1.1110cep-7f);
    sum = fma(sum, x, 0x1.5554e8p-5f);
    sum = fma(sum, x, 0x1.555556p-3f);
    sum = fma(sum, x, 0x1p-1f);
    return sum;
}

// log(1 + x) = x + x^2 P(x)
// P is within 2^-24.9 on [-0.293, 0.415].
fn log_series(x: f32) -> f32 {
    var sum = -0x1.399f96p-4f;
    sum = fma(sum, x, 0x1.0478d6p-3f);
    sum = fma(sum, x, -0x1.0ced96p-3f);
    sum = fma(sum, x, 0x1.22ee48p-3f);
    sum = fma(sum, x, -0x1.548226p-3f);
    sum = fma(sum, x, 0x1.999fe4p-3f);
    sum = fma(sum, x, -0x1.00021p-2f);
    sum = fma(sum, x, 0x1.555554p-2f);
    sum = fma(sum, x, -0x1.fffffep-2f);
    return sum;
}

// atanh(x) = x + x^3 P(x^2)
// P is within 2^-30.7 on [0, 0.0295].
fn atanh_series(x: f32) -> f32 {
    var sum = 0x1.dddbaap-4f;
    sum = fma(sum, x, 0x1.245c08p-3f);
    sum = fma(sum, x, 0x1.9999ecp-3f);
    sum = fma(sum, x, 0x1.555556p-2f);
    return sum;
}

// sin(x) = x + x^3 P(x^2)
// P is within 2^-25.5 on [0, 0.63].
fn sin_series(x: f32) -> f32 {
    var sum = -0x1.9aacep-13f;
    sum = fma(sum, x, 0x1.110bf2p-7f);
    sum = fma(sum, x, -0x1.555552p-3f);
    return sum;
}

// cos(x) = 1 + x^2 P(x^2)
// P is within 2^-31.5 on [0, 0.63].
fn cos_series(x: f32) -> f32 {
    var sum = 0x1.9a5072p-16f;
    sum = fma(sum, x, -0x1.6c0da8p-10f);
    sum = fma(sum, x, 0x1.55554cp-5f);
    sum = fma(sum, x, -0x1p-1f);
    return sum;
}

// tan(x) = x + x^3 P(x^2)
// P is within 2^-26.5 on [0, 0.63].
fn tan_series(x: f32) -> f32 {
    var sum = 0x1.01c2ecp-8f;
    sum = fma(sum, x, 0x1.0e8c36p-10f);
    sum = fma(sum, x, 0x1.499de8p-7f);
    sum = fma(sum, x, 0x1.61c86p-6f);
    sum = fma(sum, x, 0x1.ba5a2p-5f);
    sum = fma(sum, x, 0x1.111072p-3f);
    sum = fma(sum, x, 0x1.555556p-2f);
    return sum;
}

// asin(x) = x + x^3 P(x^2)
// P is within 2^-27.8 on [0, 0.25].
fn asin_series(x: f32) -> f32 {
    var sum = 0x1.13fed4p-5f;
    sum = fma(sum, x, 0x1.18f91ep-6f);
    sum = fma(sum, x, 0x1.fd8da2p-6f);
    sum = fma(sum, x, 0x1.6d5bbap-5f);
    sum = fma(sum, x, 0x1.33343p-4f);
    sum = fma(sum, x, 0x1.555554p-3f);
    return sum;
}

// atan(x) = x + x^3 P(x^2)
// P is within 2^-25.9 on [0, 1].
fn atan_series(x: f32) -> f32 {
    var sum = -0x1.38de56p-9f;
    sum = fma(sum, x, 0x1.ba9f66p-7f);
    sum = fma(sum, x, -0x1.25dc12p-5f);
    sum = fma(sum, x, 0x1.0001c6p-4f);
    sum = fma(sum, x, -0x1.6295f8p-4f);
    sum = fma(sum, x, 0x1.c3f168p-4f);
    sum = fma(sum, x, -0x1.246cd2p-3f);
    sum = fma(sum, x, 0x1.99983cp-3f);
    sum = fma(sum, x, -0x1.555554p-2f);
    return sum;
}

// sinh(x) = x + x^3 P(x^2)
// P is within 2^-32.2 on [0, 1].
fn sinh_series(x: f32) -> f32 {
    var sum = 0x1.78a70ep-19f;
    sum = fma(sum, x, 0x1.a009p-13f);
    sum = fma(sum, x, 0x1.11111ep-7f);
    sum = fma(sum, x, 0x1.555556p-3f);
    return sum;
}

// tanh(x) = x + x^3 P(x^2)
// P is within 2^-24.5 on [0, 0.391].
fn tanh_series(x: f32) -> f32 {
    var sum = -0x1.8f6b1ep-8f;
    sum = fma(sum, x, 0x1.57fe94p-6f);
    sum = fma(sum, x, -0x1.b924eap-5f);
    sum = fma(sum, x, 0x1.110e1ap-3f);
    sum = fma(sum, x, -0x1.555552p-2f);
    return sum;
}

// erf(x) = x P(x^2)
// P is within 2^-29.6 on [0, 1].
fn erf_series(x: f32) -> f32 {
    var sum = 0x1.4a569p-14f;
    sum = fma(sum, x, -0x1.a45088p-11f);
    sum = fma(sum, x, 0x1.54127p-8f);
    sum = fma(sum, x, -0x1.b7fabap-6f);
    sum = fma(sum, x, 0x1.ce2d1p-4f);
    sum = fma(sum, x, -0x1.81273ep-2f);
    sum = fma(sum, x, 0x1.20dd74p0f);
    return sum;
}

// erfc(x) = exp(-x^2) P((x - 4) / (x + 4)) / (1 + 2x)
// P is within 2^-23.9 on [-0.6, 0.45].
fn erfc_series(x: f32) -> f32 {
    var sum = -0x1.48aa1cp-6f;
    sum = fma(sum, x, 0x1.4178b4p-5f);
    sum = fma(sum, x, -0x1.09405ap-4f);
    sum = fma(sum, x, 0x1.7ebb38p-4f);
    sum = fma(sum, x, -0x1.9eb644p-4f);
    sum = fma(sum, x, 0x1.16fe36p-4f);
    sum = fma(sum, x, 0x1.f84144p-7f);
    sum = fma(sum, x, -0x1.1df1d4p-3f);
    sum = fma(sum, x, 0x1.3ba59p0f);
    return sum;
}

// 2^x = P(x)
// P is within 2^-70.2 on [0, 1].
const EXP2_TERMS = array(
    0x88869dli, 0x689eadcli, 0x7b2e8f0cli, 0x79209181eli, 0x6d4a50b74ali, 0x58afff293e8li,
    0x3ff97fc8c596li, 0x2861225df3a55li, 0x15d87fe78dd057li, 0x9d955b7dd20655li,
    0x38d611ae0942025li, 0xf5fdeffc162c702li, 0x2c5c85fdf473de6cli, 0x4000000000000000li,
);

fn wide_exp2_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 14; term++) {
        sum = horner_step(sum, argument, EXP2_TERMS[term]);
    }
    return from_fixed(sum);
}

// exp(x) = 1 + x P(x)
// P is within 2^-65.8 on [-0.0625, 0.0626].
const EXPM1_TERMS = array(
    0xb8f50895b33li, 0x68091b436fffli, 0x3403402d6e89bli, 0x16c16c14cc789dli, 0x8888888888b544li,
    0x2aaaaaaaaab360bli, 0xaaaaaaaaaaaaaa4li, 0x1ffffffffffffff6li, 0x4000000000000000li,
);

fn wide_expm1_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 9; term++) {
        sum = horner_step(sum, argument, EXPM1_TERMS[term]);
    }
    return from_fixed(sum);
}

// atanh(x) = x P(x^2)
// P is within 2^-66.8 on [0, 0.0295].
const ATANH_TERMS = array(
    0x43eb648c3f033feli, 0x43d4ec4905b0e69li, 0x4ec8481e7cfc86ali, 0x5d1736c62d16655li,
    0x71c71c9943c88e6li, 0x924924920f02057li, 0xccccccccccf7a1bli, 0x1555555555555493li,
    0x4000000000000000li,
);

fn wide_atanh_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 9; term++) {
        sum = horner_step(sum, argument, ATANH_TERMS[term]);
    }
    return from_fixed(sum);
}

// sin(x pi / 2) = x P(x^2)
// P is within 2^-68.3 on [0, 0.25].
const SIN_TERMS = array(
    -0xb62dc3afli, 0x3d1dda25dcli, -0xf183a5a7f98li, 0x2a0f0690b97b0li, -0x4cb4b3398ab089li,
    0x519af19dd6ab648li, -0x295779cc4b7ca577li, 0x6487ed5110b4611ali,
);

fn wide_sin_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 8; term++) {
        sum = horner_step(sum, argument, SIN_TERMS[term]);
    }
    return from_fixed(sum);
}

// cos(x pi / 2) = P(x^2)
// P is within 2^-64.8 on [0, 0.25].
const COS_TERMS = array(
    -0x6c992e855li, 0x1f9cc41140cli, -0x69b47b1e41b0li, 0xf0fa8341aaf0ali, -0x155d3c7e3c90f7eli,
    0x103c1f081b5aac33li, -0x4ef4f326f9177922li, 0x4000000000000000li,
);

fn wide_cos_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 8; term++) {
        sum = horner_step(sum, argument, COS_TERMS[term]);
    }
    return from_fixed(sum);
}

// atan(x) = x P(x^2)
// P is within 2^-64.2 on [0, 0.172].
const ATAN_TERMS = array(
    0xf70ee79d7dadf0li, -0x222776821fa86e0li, 0x2e0f4d468091c00li, -0x356be9cc0f0347cli,
    0x3c2d9e10bcfd507li, -0x44430aa59dfb57cli, 0x4ec4da30485988fli, -0x5d17451d05d3879li,
    0x71c71c6d41db5e4li, -0x9249249237d7b95li, 0xccccccccccaa539li, -0x15555555555553a5li,
    0x4000000000000000li,
);

fn wide_atan_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 13; term++) {
        sum = horner_step(sum, argument, ATAN_TERMS[term]);
    }
    return from_fixed(sum);
}

// erf(x) = x P(x^2)
// P is within 2^-62.7 on [0, 1].
const ERF_TERMS = array(
    0x105ffd73li, -0x1389d4f26li, 0xfbda5f9d9li, -0xaf8f65b784li, 0x6e77c893293li,
    -0x3e9a3c6307efli, 0x1f9a321d5b8e2li, -0xe016d9ed621afli, 0x5596f3436ea8e0li,
    -0x1b82ce31284e004li, 0x738bc86810acbebli, -0x1812746b0379e5f7li, 0x48375d410a6db446li,
);

fn wide_erf_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 13; term++) {
        sum = horner_step(sum, argument, ERF_TERMS[term]);
    }
    return from_fixed(sum);
}

// erfc(x) = exp(-x^2) P((x - 4) / (x + 4)) / (1 + 2x)
// P is within 2^-60.9 on [-0.6, 0.76].
const ERFC_TERMS = array(
    -0x480162b04li, -0x14a53ad639li, 0x64df992770li, 0x56f839da2bli, -0x368f355fb26li,
    0x134ba8c61ddli, 0x17ecc652b814li, -0x2f0e33ca9ef2li, -0x6654be17ec7fli, 0x277bfce792facli,
    -0x343be914facedli, -0xc6a54b1dec101li, 0x52719ca9639ec8li, -0x10962388815d20eli,
    0x260f3dbec7c1d78li, -0x43ec1b7f8f80ac1li, 0x5ffb801384e9af3li, -0x6776c8f0fa588dali,
    0x45bb3bf3e94ccafli, 0xfbfaefb37ec1b0li, -0x8ef8d68aa514701li, 0x4ee9645ba7f5fb29li,
);

fn wide_erfc_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 22; term++) {
        sum = horner_step(sum, argument, ERFC_TERMS[term]);
    }
    return from_fixed(sum);
}

// log gamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x
// P is within 2^-61.4 on [0, 0.006944].
const STIRLING_TERMS = array(
    -0x1d5a2c8180fe46li, 0xdc681e7fdda77li, -0x9c098561b06aeli, 0xd00d00b77c80fli,
    -0x2d82d82d829c6cli, 0x555555555555554li,
);

fn wide_stirling_series(x: Wide) -> Wide {
    let argument = fixed_argument(x);
    var sum = 0li;
    for (var term = 0; term < 6; term++) {
        sum = horner_step(sum, argument, STIRLING_TERMS[term]);
    }
    return from_fixed(sum);
}

