package grpcadapter

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// outgoing is the context of an outgoing call's request, by which the end of a chain of transports finds the call.
type outgoing struct {
	context.Context
	attempt func(context.Context) (*http.Response, error)
}

type outgoingKey struct{}

func (o *outgoing) Value(key any) any {
	if key == (outgoingKey{}) {
		return o
	}
	return o.Context.Value(key)
}

// newOutgoing returns the request that stands for a call.
func newOutgoing(ctx context.Context, conn *grpc.ClientConn, method string, attempt func(context.Context) (*http.Response, error)) *http.Request {
	md, _ := metadata.FromOutgoingContext(ctx)
	r := blankRequest.WithContext(&outgoing{ctx, attempt})
	r.Host, r.Pattern, r.Header = hostOf(conn), method, make(http.Header, len(md))
	r.URL = &url.URL{Scheme: "https", Host: r.Host, Path: method} // gRPC's default port is 443, with TLS or without
	for key, values := range md {
		if key != "content-type" { // grpc-go sets its own
			r.Header[http.CanonicalHeaderKey(key)] = values
		}
	}
	return r
}

// hostOf returns the endpoint of a connection's target: "orders:8080" for "dns:///orders:8080".
func hostOf(conn *grpc.ClientConn) string {
	if conn == nil {
		return ""
	}
	target := conn.Target()
	if _, rest, found := strings.Cut(target, "://"); found {
		_, endpoint, _ := strings.Cut(rest, "/")
		return endpoint
	}
	return strings.TrimPrefix(target, "dns:")
}

func newResponse(status int, body io.ReadCloser) *http.Response {
	response := &http.Response{StatusCode: status, Proto: "HTTP/2.0", ProtoMajor: 2, Header: http.Header{}, Body: body}
	if body != http.NoBody {
		response.ContentLength = -1
	}
	return response
}

func chainTransports(transports []func(http.RoundTripper) http.RoundTripper) http.RoundTripper {
	var next http.RoundTripper = sender{}
	for _, wrap := range slices.Backward(transports) {
		next = wrap(next)
	}
	return next
}

// sender is the end of every chain of transports. It makes one attempt, with the request's header as metadata.
type sender struct{}

func (sender) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	call, ok := ctx.Value(outgoingKey{}).(*outgoing)
	if !ok {
		panic("grpcadapter: a transport replaced the request's context with an unrelated one")
	}
	md := make(metadata.MD, len(r.Header))
	for name, values := range r.Header {
		md[strings.ToLower(name)] = values
	}
	delete(md, "grpc-timeout") // grpc-go sends the context's deadline itself
	response, err := call.attempt(metadata.NewOutgoingContext(ctx, md))
	if response != nil {
		response.Request = r
	}
	return response, err
}

// idempotent has the answers for the methods that this program has definitions of. Their registry takes a lock.
var idempotent sync.Map

// isIdempotent reports whether a method's definition says that it is safe to repeat.
func isIdempotent(method string) bool {
	if known, ok := idempotent.Load(method); ok {
		return known.(bool)
	}
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return false
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	safe := options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	idempotent.Store(method, safe)
	return safe
}
