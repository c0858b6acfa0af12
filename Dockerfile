FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN mkdir -p out/data && CGO_ENABLED=0 go build -trimpath -o out/ikada ./cmd/ikada

# `docker build --target kafka` makes the image that takes the place of apache/kafka in Testcontainers and in compose
# files. They bring their own shell commands, so it has no ENTRYPOINT. See docs/guides/containers.md.
FROM debian:bookworm-slim AS kafka
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates netcat-openbsd && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/out/ikada /usr/bin/ikada
COPY deploy/kafka-image /usr/lib/ikada
RUN bash /usr/lib/ikada/install
USER 1000:1000
VOLUME /var/lib/kafka/data
EXPOSE 9092
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/kafka/bin
ENV IKADA_IMAGE_LOG_DIRS=/var/lib/kafka/data
ENV IKADA_IMAGE_HOST_NAME=0.0.0.0
ENV IKADA_IMAGE_ADVERTISED_HOST_NAME=localhost
# Kafka has no HTTP port, so a file that was written for it neither expects nor guards one.
ENV IKADA_IMAGE_HTTP_LISTEN=off
CMD ["/etc/kafka/docker/run"]

# The last target is the default.
FROM scratch AS ikada
COPY --from=build /src/out/ikada /usr/bin/ikada
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build --chown=65532:65532 /src/out/data /var/lib/ikada
USER 65532:65532
VOLUME /var/lib/ikada
EXPOSE 9092 9093 9094
# One broker for clients on the host, once 9092 is published under that number. IKADA_IMAGE_*
# variables rank below a mounted file and below every other variable.
ENV IKADA_IMAGE_LOG_DIRS=/var/lib/ikada
ENV IKADA_IMAGE_HOST_NAME=0.0.0.0
ENV IKADA_IMAGE_ADVERTISED_HOST_NAME=localhost
ENV IKADA_IMAGE_HTTP_LISTEN=0.0.0.0:9094
ENTRYPOINT ["/usr/bin/ikada"]
CMD ["serve"]
