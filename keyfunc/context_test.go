package keyfunc_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

type userKey struct{}

func keyOfValue(f keyfunc.Func, value any) string {
	return f(Request("GET /").WithContext(context.WithValue(context.Background(), userKey{}, value)))
}

func TestContextGivesEachPlainValueItsOwnKey(t *testing.T) {
	type user struct {
		tenant, name string
		id           *int
	}
	users := func() []any {
		return []any{
			1.5, 2.5, new("ann"), new(new("bo")), [16]byte{1}, [16]byte{2}, []byte("cy"), []string{"a", "bc"}, []string{"ab", "c"},
			user{"a", "bc", nil}, user{"ab", "c", nil}, &user{id: new(1)}, &user{id: new(2)},
		}
	}
	f, seen, again := keyfunc.Context(userKey{}), map[string]bool{"": true}, users()
	for i, value := range users() {
		key := keyOfValue(f, value)
		Equal(t, "the key is unknown or another's", seen[key], false)
		Equal(t, "the key of an equal value", keyOfValue(f, again[i]), key)
		seen[key] = true
	}
}

func TestContextReportsAValueThatNamesNobody(t *testing.T) {
	type node struct{ next *node }
	defer slog.SetDefault(slog.Default())
	for _, value := range []any{map[string]any{"sub": "secret"}, true, struct{}{}, &node{next: new(node)}, &struct{ at time.Time }{}, &struct{ mu sync.Mutex }{}} {
		log, f := new(Log), keyfunc.Context(userKey{})
		slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
		Equal(t, "keys", keyOfValue(f, value)+keyOfValue(f, value), "")
		Equal(t, "errors logged", strings.Count(log.String(), "level=ERROR"), 1)
		Equal(t, "the value is logged", strings.Contains(log.String(), "secret"), false)
	}
}
