package guard

import (
	"context"
	"net/http"
	"sync"

	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/keyfunc"
)

var peer = keyfunc.Peer()

// Peer is the default key. Guards share it, so that they read the address once between them.
var Peer = memo.NewFunc(peer)

// Client returns who an incoming request is for: the client that the program or a guard further out
// has named, or else the peer.
func Client(w http.ResponseWriter, r *http.Request) string {
	if key := NamedClient(w, r); key != "" {
		return key
	}
	return peer(r)
}

// NamedClient is [Client] without the cost of reading the peer's address. It returns "" in place of that.
func NamedClient(w http.ResponseWriter, r *http.Request) string {
	key, source := record.Of(w).Client()
	if label := client.Find(r.Context()); label != nil && label.Source > source {
		return label.Use()
	}
	return key
}

// Caller returns who an outgoing request is for: the client in its context or, for a proxy's copy of an
// incoming request, its peer. It returns "" if neither is known.
func Caller(r *http.Request) string {
	if key := client.From(r.Context()); key != "" || r.RemoteAddr == "" {
		return key
	}
	return PeerAt(r.RemoteAddr)
}

// blankRequests carry an address to peer without an allocation.
var blankRequests = sync.Pool{New: func() any { return new(http.Request) }}

// PeerAt returns the key of the peer at an address. It sees no forwarding header, and so does not warn
// of one that another guard's Key believes.
func PeerAt(address string) string {
	r := blankRequests.Get().(*http.Request)
	defer blankRequests.Put(r)
	r.RemoteAddr = address
	return peer(r)
}

// Introduce tells the guards further in who r is for, unless one further out has said so with as good a
// source. An unknown key stands for the peer. It returns the context in which to serve r, which derives
// from ctx, or nil if ctx will do. The serial is as for [client.Carrier.Due].
func (b *Base) Introduce(ctx context.Context, w http.ResponseWriter, r *http.Request, key string, source client.Source, serial uint32) context.Context {
	if key == "" || key == keyfunc.Ambiguous {
		key, source = "", client.Peer
	}
	if !record.Of(w).SetClient(key, source) || !b.carrier.Due(serial) {
		return nil
	}
	if outer := client.Find(ctx); outer != nil && outer.Source >= source {
		return nil
	}
	if key == "" {
		key = PeerAt(r.RemoteAddr)
	}
	return &client.Label{Context: ctx, Key: key, Source: source, Carrier: &b.carrier}
}
