// The rules of .vf32, said with MPFR.
#pragma once

#include <mpfr.h>

#include "support/precision.hpp"

namespace softwarp::testing {

class Oracle {
 public:
  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

  explicit Oracle(Precision format) : format_(format) {
    mpfr_init2(result_, format.significand);
    mpfr_inits2(64, a_, b_, nullptr);
  }
  ~Oracle() { mpfr_clears(result_, a_, b_, nullptr); }
  Oracle(const Oracle&) = delete;
  Oracle& operator=(const Oracle&) = delete;

  float round(long double value, mpfr_rnd_t mode) { return fit(mpfr_set_ld(result_, value, mode), mode); }
  float cut(float value) { return round(value, MPFR_RNDZ); }

  float apply(Unary function, float a, mpfr_rnd_t mode = MPFR_RNDN) {
    mpfr_set_flt(a_, cut(a), MPFR_RNDN);
    return fit(function(result_, a_, mode), mode);
  }

  float apply(Binary function, float a, float b, mpfr_rnd_t mode = MPFR_RNDN) {
    mpfr_set_flt(a_, cut(a), MPFR_RNDN);
    mpfr_set_flt(b_, cut(b), MPFR_RNDN);
    return fit(function(result_, a_, b_, mode), mode);
  }

 private:
  // Brings the result into the format's range. `direction` says which way it was rounded, which saves a second
  // rounding.
  float fit(int direction, mpfr_rnd_t mode) {
    mpfr_set_emin(format_.exponent_min);
    mpfr_set_emax(format_.exponent_max);
    mpfr_subnormalize(result_, mpfr_check_range(result_, direction, mode), mode);
    mpfr_set_emin(MPFR_EMIN_DEFAULT);
    mpfr_set_emax(MPFR_EMAX_DEFAULT);
    return mpfr_get_flt(result_, MPFR_RNDN);
  }

  Precision format_;
  mpfr_t result_;
  mpfr_t a_;
  mpfr_t b_;
};

}  // namespace softwarp::testing
