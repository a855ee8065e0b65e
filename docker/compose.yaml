# Milvus standalone for one machine. It has no authentication, so only its API is published, on loopback.
name: clipcut

x-milvus: &milvus
  image: milvusdb/milvus:v3.0.5
  volumes: [milvus:/var/lib/milvus]

services:
  etcd:
    image: quay.io/coreos/etcd:v3.5.25
    command: >-
      etcd --data-dir /etcd --advertise-client-urls http://etcd:2379 --listen-client-urls http://0.0.0.0:2379
      --auto-compaction-mode revision --auto-compaction-retention 1000
    volumes: [etcd:/etcd]

  minio:
    image: milvusdb/minio:RELEASE.2024-12-18T13-15-44Z
    command: minio server /data
    volumes: [minio:/data]

  # The Milvus image runs as its own user, and a new volume belongs to root.
  volume-owner:
    <<: *milvus
    user: root
    network_mode: none
    entrypoint: [chown, "milvus:", /var/lib/milvus]

  milvus:
    <<: *milvus
    command: [milvus, run, standalone]
    security_opt: ["seccomp:unconfined"]
    environment:
      ETCD_ENDPOINTS: etcd:2379
      MINIO_ADDRESS: minio:9000
      MINIO_REGION: us-east-1
    ports: ["127.0.0.1:19530:19530"]
    healthcheck:
      test: [CMD, curl, --fail, "http://localhost:9091/healthz"]
      interval: 10s
      start_period: 90s
    depends_on:
      etcd: { condition: service_started }
      minio: { condition: service_started }
      volume-owner: { condition: service_completed_successfully }

  clipcut:
    profiles: [cli]
    build: { context: .., dockerfile: docker/Dockerfile }
    environment:
      CLIPCUT_URI: http://milvus:19530
    volumes:
      - ${PHOTOS:-./photos}:/photos:ro
      - cache:/home/clipcut/.cache
      - labels:/home/clipcut/data
    depends_on:
      milvus: { condition: service_healthy }

volumes:
  cache:
  etcd:
  labels:
  milvus:
  minio:
