package scupper

import (
	"context"

	"github.com/scupper-go/scupper/internal/client"
)

// WithClient says who the work done under the returned context is for, such as a user or a tenant.
// Guards then keep that client's failures and slowness from costing the others more than its share.
//
// Work that passed a guard's Handler has a client already: that guard's key, or the peer's address.
// Use WithClient for other work, or to name the user after authentication. An empty key changes nothing.
func WithClient(ctx context.Context, key string) context.Context { return client.With(ctx, key) }
