package grpcadapter

import (
	"context"
	"net/http"
	"slices"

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

// field is a metadata key, and its spelling in a header.
type field struct{ key, name string }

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
	for _, f := range v.fields {
		values, ok := md[f.key]
		if !ok {
			return false
		}
		v.header[f.name] = slices.Clip(values)
	}
	return len(v.header) == len(v.fields)
}

func (v *headerView) rebuild(md metadata.MD) {
	v.header, v.fields, v.hidden = make(http.Header, len(md)), v.fields[:0], v.hidden[:0]
	for key, values := range md {
		// Guards that saw gRPC's content type would answer in its wire format, which is grpc-go's job here.
		if key == ":authority" || key == "content-type" {
			v.hidden = append(v.hidden, key)
			continue
		}
		name := http.CanonicalHeaderKey(key)
		v.fields = append(v.fields, field{key, name})
		v.header[name] = slices.Clip(values)
	}
}
