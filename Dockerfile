FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN mkdir -p out/data && CGO_ENABLED=0 go build -trimpath -o out/ikada ./cmd/ikada

FROM scratch
COPY --from=build /src/out/ikada /usr/bin/ikada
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
