# From the root of the checkout: docker build -f deploy/Dockerfile -t your-registry/inlay:your-tag .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o inlay ./cmd/inlay

FROM scratch
COPY --from=build /src/inlay /inlay
# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/inlay"]
CMD ["serve", "/mnt/models", "--http=:8080", "--json"]
