# Soapbox with Debian's nats-server, which a node embeds unless it is given --nats-url. See docs/install.md.
ARG BUILDER=rust:1.95-trixie
ARG BASE=debian:trixie-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package soapbox

FROM ${BASE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl nats-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home --skel /dev/null soapbox
COPY --from=build /src/target/release/soapbox /usr/local/bin/soapbox

USER soapbox
WORKDIR /data
VOLUME /data
# A node listens beyond loopback only if it asks for tokens.
ENV SOAPBOX_AUTH=true SOAPBOX_HTTP=0.0.0.0:8080
EXPOSE 8080 4222
HEALTHCHECK --interval=10s CMD curl -fs --noproxy '*' http://127.0.0.1:8080/readyz \
    || curl -fsk --noproxy '*' https://127.0.0.1:8080/readyz
ENTRYPOINT ["soapbox"]
CMD ["serve", "--nats-listen", "0.0.0.0:4222"]
