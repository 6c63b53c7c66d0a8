# docker compose --file deploy/compose.yaml up --detach --build
# docker compose --file deploy/compose.yaml exec edgefs edgefs select --window 1h
name: edgefs
services:
  edgefs:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    restart: unless-stopped
    # The default broker, localhost, is then the host's, and metrics stay on the host's loopback.
    network_mode: host
    volumes:
      - state:/var/lib/edgefs
      - ./edgefs.toml:/etc/edgefs/edgefs.toml:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1280m
    init: true
    stop_grace_period: 30s
volumes:
  state:
