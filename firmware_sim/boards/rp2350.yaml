title: RP2350 # as on the Raspberry Pi Pico 2
core: cortex-m4f
megahertz: 150
ram_kb: 520 # with no flash_kb, code and constants are counted in RAM: serial flash is too slow for weights
sources:
  - "Clock and memory: https://docs.zephyrproject.org/latest/boards/waveshare/rp2350_zero/doc/index.html"
unconfirmed:
  - the cycles, which are a Cortex-M4F's, on one of its two Cortex-M33 cores
  - that the code, if it is left in flash, runs from the cache with no waits
