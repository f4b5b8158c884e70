"""The mock player: a gRPC client that stands in for Unity, for any trainer."""
