package sqladapter

import (
	"context"
	"sync/atomic"
)

// scope is the context of one attempt. Nested calls find it there.
type scope struct {
	context.Context
	guard *Guard
	outer *scope // nil unless the attempt was made with the context of another

	ended atomic.Bool // its place has been given back, though a goroutine may have kept the context
	wrote atomic.Bool // a nested call may have written something that no rollback undoes
}

type scopeKey struct{}

// Value implements [context.Context].
func (s *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// scopeOf returns the scope nearest in ctx, or nil.
func scopeOf(ctx context.Context) *scope {
	s, _ := ctx.Value(scopeKey{}).(*scope)
	return s
}

// holdsPlaceIn reports whether s, which may be nil, or a scope around it has one of g's places.
func (s *scope) holdsPlaceIn(g *Guard) bool {
	for ; s != nil; s = s.outer {
		if s.guard == g && !s.ended.Load() {
			return true
		}
	}
	return false
}

// noteWrite keeps the attempts around ctx from being repeated.
func noteWrite(ctx context.Context) {
	for s := scopeOf(ctx); s != nil; s = s.outer {
		s.wrote.Store(true)
	}
}
