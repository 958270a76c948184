# rtspk in front of Whisper, for Home Assistant. docs/assistant.md shows how to use it.
services:
  rtspk:
    build: .
    command: run --upstream tcp://127.0.0.1:10300
    network_mode: host # so that it sees its clients' own addresses, and can announce itself
    volumes:
      - voices:/data
      - ./settings:/config/rtspk:ro
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  whisper:
    image: rhasspy/wyoming-whisper
    command: --model tiny-int8 --language en
    ports: ["127.0.0.1:10300:10300"]
    volumes:
      - whisper:/data
    restart: unless-stopped

volumes:
  voices:
  whisper:
