// Package grpcadapter puts scupper's guards around grpc-go servers and clients.
//
// [NewServer] serves behind a whole stack and its policy. [UnaryServerInterceptor] and
// [StreamServerInterceptor] take any guards' Handler methods, and [UnaryClientInterceptor] and
// [StreamClientInterceptor] their Transport methods.
//
// The guards see a call as an HTTP request: a POST whose path and route are the method's full name,
// whose headers are the metadata, and whose RemoteAddr is the peer. They see its code as the HTTP
// status that google.rpc.Code gives it. Messages are neither copied nor shown to them.
//
// Connect, and gRPC served by net/http, need no adapter.
package grpcadapter
