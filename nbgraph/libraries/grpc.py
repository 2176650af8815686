"""gRPC reaches its server outside Python."""

from nbgraph.library import Library

library = Library("grpc")
library.connects("insecure_channel secure_channel")
