"""The gRPC service and its clients."""

DEFAULT_ADDRESS = "127.0.0.1:50051"
