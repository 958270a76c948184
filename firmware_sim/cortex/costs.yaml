# Measured by benchmarks/cortex_costs.py, with Debian's gcc-arm-none-eabi and Unicorn.
flags: -std=c99 -O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Wall -Wextra -Werror -Wdouble-promotion
code_bytes: 8340
stack_bytes: 264
cycles:
  take: {call: 478.851, samples: 5.884}
  spectrum: {call: 128.049, samples: 18.091, stages: 7.45}
  logarithm: {call: 257.763, samples: 76.366}
  fold: {call: 8.864, words: 14.003}
  sparse: {call: 18.599, outputs: 17.047, weights: 10.0}
  measure: {call: 0.0, points: 0.0, weights: 9.611}
  elect: {call: 40.373, points: 13.062, voices: 9.32}
  gate: {call: 168.77}
  gather: {call: 32.312, words: 11.054}
  try_lag: {call: 290.313, ticks: 8.571, words: 11.007, shape: 41.485, voices: 78.37}
  decide: {call: 216.884, shapes: 9.078, voices: 203.41}
  advance: {call: 205.068, words: 18.933}
  relative_log: {call: 0.0, bands: 166.615}
  layer: {call: 153.827, pairs: 7.116, singles: 4.893, outputs: 8.891, runs: 3.872}
  copy: {call: 9.687, words: 8.015}
