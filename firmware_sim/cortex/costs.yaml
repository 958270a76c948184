# Measured by benchmarks/cortex_costs.py, with Debian's gcc-arm-none-eabi and Unicorn.
flags: -std=c99 -O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Wall -Wextra -Werror -Wdouble-promotion
code_bytes: 19660
stack_bytes: 196
cycles:
  take: {call: 307.172, samples: 3.091}
  spectrum: {call: 0.0, samples: 24.265, stages: 4.535}
  logarithm: {call: 35.971, samples: 25.502}
  fold: {call: 8.76, words: 14.006}
  sparse: {call: 18.643, outputs: 17.064, weights: 10.0}
  measure: {call: 473.466, points: 16.428, weights: 10.11}
  elect: {call: 12.08, ballots: 9.828, voices: 11.038}
  gate: {call: 174.877}
  gather: {call: 38.471, words: 8.994}
  advance: {call: 229.281, words: 15.553, shape: 5.517}
  try_lag: {call: 379.501, ticks: 14.934, words: 9.029, shape: 15.937, room: 16.291, voices: 89.64}
  decide: {call: 447.921, shape: 34.239, room: 13.283, voices: 180.297}
  narrow: {call: 140.382, runs: 19.54, values: 17.711}
  dense: {call: 53.319, outputs: 21.474, products: 1.782}
  copy: {call: 19.984, words: 6.0}
  compare: {call: 1673.0, products: 8.812}
  relative_log: {call: 0.0, bands: 60.703}
  convolve: {call: 738.167, outputs: 21.37, products: 1.6}
