// Package wiretest tests the guards with gRPC, gRPC-Web and Connect calls made by hand, on real HTTP/2 sockets.
package wiretest
