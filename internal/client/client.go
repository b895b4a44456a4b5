// Package client carries, in a context, who a piece of work is for.
package client

import "context"

// Source says where a client's key came from. A better source replaces a worse one. Of two that are
// equal the outer stands, because a client chooses its address less freely than its headers.
type Source uint8

// The sources, worst first.
const (
	Unknown    Source = iota
	Peer              // the address of the connection, for want of a Key
	Configured        // a guard's Key
	Named             // the program's own word
)

// Label is a context that names a client.
type Label struct {
	context.Context
	Key     string
	Source  Source
	Carrier *Carrier // nil if the program named the client
}

type labelKey struct{}

// Value implements [context.Context].
func (l *Label) Value(key any) any {
	if key == (labelKey{}) {
		return l
	}
	return l.Context.Value(key)
}

// With names the client of the work done under the returned context.
func With(ctx context.Context, key string) context.Context {
	if key == "" {
		return ctx
	}
	return &Label{Context: ctx, Key: key, Source: Named}
}

// Find returns the label nearest in ctx, or nil.
func Find(ctx context.Context) *Label {
	label, _ := ctx.Value(labelKey{}).(*Label)
	return label
}

// From returns the key of ctx's client, or "" if it is unknown.
func From(ctx context.Context) string {
	label := Find(ctx)
	if label == nil {
		return ""
	}
	return label.Use()
}

// Use returns the key, and has the guard that made the label go on making them.
func (l *Label) Use() string {
	if c := l.Carrier; c != nil && !c.used.Load() {
		c.used.Store(true)
	}
	return l.Key
}
