"""Statistics to log-likelihood ratios: profiles, the cohort, calibration and fusion."""
