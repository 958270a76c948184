# Every setting of rtspk, at its default. Keep only the lines that you change.
# Pass this file with --config, or copy it to ~/.config/rtspk/config.yaml. Flags beat the file.

# The folder of enrolled voices, relative to this file. null is ~/.local/share/rtspk/voices.
store: null

# robust; compact, which is what boards run; or one of the papers' methods:
# fuzzy, knn, knn-condensed, knn-fcm, vq, gmm, choquet.
method: robust

# A large ONNX speaker encoder that gives a second opinion; see docs/verifier.md.
# campplus or resnet34, which are downloaded once, or a file relative to this one.
verifier: null

# wespeaker or 3d-speaker, for a file whose metadata does not name its family.
verifier_family: null

# The share of strangers' clips or turns that may be given a name, from 0.001 to 0.5.
# Lower is stricter: enrolled people are then "unknown" more often.
stranger_rate: 0.02

# The seconds without speech that end a turn, from 0.5 to 10.
pause: 0.7

# The front end of the papers' methods. `rtspk tune` searches these.
features:
  kind: null        # cepstrum, mfcc or lpc; null is the method's own
  frame: 256        # samples at 8 kHz: a multiple of 64, from 128 to 1024
  coefficients: []  # which of c0 to c31; empty is c1 to c14, or to c20 for mfcc. c0 follows the gain
  radii: []         # each coefficient is divided by its radius; empty is 1 for all
  rasta: false      # filter out the microphone's fixed colour

# The microphones of `rtspk run`, up to 64. See docs/service.md for all that follows.
inputs:
  - source: microphone  # its name in events
    device: null        # part of a name from `rtspk devices`; null is the default input
    channel: null       # hear only this channel, counted from 0; null mixes them

# Where events are published: tcp://ADDRESS:PORT or ipc://PATH.
endpoint: tcp://127.0.0.1:5560

# Encryption, which an endpoint beyond loopback needs. Files are relative to this one.
curve:
  key: null    # the daemon's .key_secret file, from `rtspk keys`
  clients: []  # the .key file of each subscriber that is let in

# Publish beyond loopback without keys, so that anyone on the network learns who is at home.
insecure_endpoint: false

# An MQTT broker, for Home Assistant and for several machines. It needs the mqtt extra.
mqtt:
  host: null      # null is off
  port: null      # null is 1883, or 8883 with TLS
  username: null
  password: null  # keep this file private: chmod 600
  tls: false
  ca_file: null   # trust this authority instead of the system's; it turns TLS on
  node: null      # this daemon's name in topics; null is the host name
  discovery_prefix: homeassistant

# A proxy between a voice assistant and its speech-to-text server. It needs the wyoming extra.
# No microphone opens beside it, unless `inputs` names one. See docs/assistant.md.
wyoming:
  listen: null     # tcp://HOST:PORT, or a list of {source: NAME, uri: ...} with one for each room
  upstream: null   # the server, as tcp://HOST:PORT; without one, the transcript is the name
  allow: []        # the addresses or networks that may connect; needed beyond loopback
  tag: false       # put [Ada] or [unknown] before the transcript
  strangers: pass  # or drop, which gives an empty transcript unless the speaker is known
