package grpcadapter

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"
)

// incomingKey is the key under which package metadata keeps a call's metadata in its context.
var incomingKey = func() any {
	asked := &keyRecorder{Context: context.Background()}
	metadata.FromIncomingContext(asked)
	return asked.key
}()

// keyRecorder is a context that notes the key that it was last asked for.
type keyRecorder struct {
	context.Context
	key any
}

func (r *keyRecorder) Value(key any) any {
	r.key = key
	return nil
}

// incoming returns a call's metadata, which must not be changed. Package metadata offers only a deep
// copy, which costs more than the guards do. That is the fallback, should it come to keep another type.
func incoming(ctx context.Context) metadata.MD {
	md, ok := ctx.Value(incomingKey).(metadata.MD)
	if !ok {
		md, _ = metadata.FromIncomingContext(ctx)
	}
	return md
}

// headerView shows one call's metadata after another as a request's header. Calls mostly have the
// same keys as the one before, and then it allocates nothing.
type headerView struct {
	header    http.Header
	fields    []field
	hidden    []string // the keys that are no part of header
	authority string
}

// field is a metadata key, its spelling in a header, and the values that the call came with.
type field struct {
	key, name string
	values    []string
}

func (v *headerView) show(md metadata.MD) {
	if v.header == nil || !v.refill(md) {
		v.rebuild(md)
	}
	v.authority = ""
	if values := md[":authority"]; len(values) > 0 {
		v.authority = values[0]
	}
}

// refill reports false if md has other keys than the last call's, or if a middleware added to the header.
func (v *headerView) refill(md metadata.MD) bool {
	if len(md) != len(v.fields)+len(v.hidden) {
		return false
	}
	for _, key := range v.hidden {
		if _, ok := md[key]; !ok {
			return false
		}
	}
	for i := range v.fields {
		f := &v.fields[i]
		values, ok := md[f.key]
		if !ok {
			return false
		}
		f.values, v.header[f.name] = values, slices.Clip(values)
	}
	return len(v.header) == len(v.fields)
}

func (v *headerView) rebuild(md metadata.MD) {
	v.header, v.fields, v.hidden = make(http.Header, len(md)), v.fields[:0], v.hidden[:0]
	for key, values := range md {
		if isHidden(key) {
			v.hidden = append(v.hidden, key)
			continue
		}
		name := http.CanonicalHeaderKey(key)
		v.fields = append(v.fields, field{key, name, values})
		v.header[name] = slices.Clip(values)
	}
}

// isHidden reports whether a key is kept out of the header. Guards that saw gRPC's content type would
// answer in its wire format, which is grpc-go's job here.
func isHidden(key string) bool { return key == ":authority" || key == "content-type" }

// handlerContext returns r's context, with the middleware's changes to the header made in its metadata too.
func (v *headerView) handlerContext(r *http.Request) context.Context {
	ctx := r.Context()
	if !v.differsFrom(r.Header) {
		return ctx
	}
	md := incoming(ctx).Copy()
	shown := make(http.Header, len(v.fields))
	for _, f := range v.fields {
		shown[f.name] = f.values
		if len(r.Header[f.name]) == 0 {
			delete(md, f.key)
		}
	}
	for name, values := range r.Header {
		if key := strings.ToLower(name); !isHidden(key) && !slices.Equal(values, shown[name]) {
			md.Set(key, values...)
		}
	}
	return metadata.NewIncomingContext(ctx, md)
}

func (v *headerView) differsFrom(h http.Header) bool {
	return len(h) != len(v.fields) || slices.ContainsFunc(v.fields, func(f field) bool { return !slices.Equal(h[f.name], f.values) })
}
