# From the top of the repository: docker build -f packaging/gateway/Dockerfile -t guard-gateway .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package guard-userspace

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/guard /usr/local/bin/guard
USER 65532:65532
EXPOSE 8484
ENTRYPOINT ["guard", "gateway", "--listen", "0.0.0.0:8484"]
