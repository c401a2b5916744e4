# From the repository's root: docker build -f deploy/Dockerfile -t doorward:0.4.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked

# glibc and CA certificates, with no shell. The model is inside the binary.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/doorward /usr/local/bin/doorward
COPY LICENSE /usr/share/doc/doorward/LICENSE
# A number, so that Kubernetes can verify `runAsNonRoot`.
USER 65532:65532
EXPOSE 8899
ENTRYPOINT ["/usr/local/bin/doorward"]
CMD ["serve", "--listen", "0.0.0.0:8899"]
