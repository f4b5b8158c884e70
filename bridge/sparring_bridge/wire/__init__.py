"""The ML-Agents wire protocol: messages, their arrays, and the gRPC server."""
