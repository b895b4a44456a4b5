package measure

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/rpc"
)

// maxMethods bounds the names kept at about 200 KB.
const maxMethods = 1000

// rpcMethods are the gRPC and Connect methods that the server has been seen to have. Only those become
// labels, since a client can ask for any name.
type rpcMethods struct {
	names sync.Map
	count atomic.Int32
}

// routeOf returns the label of a finished request: its method if it is a call, and otherwise its route.
func (m *rpcMethods) routeOf(route string, status int, rec *record.Record, r *http.Request) string {
	last, path := route[len(route)-1], r.URL.Path
	if last != '/' && last != '*' && route != unknownRoute || !rpc.IsMethod(path) {
		return route
	}
	if name, known := m.names.Load(path); known {
		return name.(string)
	}
	// A unary Connect response looks like any other, so its route must name the service.
	isCall := rec.Protocol() != rpc.None || strings.Contains(route, path[:strings.LastIndexByte(path, '/')+1])
	reachedMethod := status == http.StatusOK || status == http.StatusInternalServerError
	if !isCall || !reachedMethod || rec.LacksTrailers() || m.count.Load() >= maxMethods {
		return route
	}
	name := strings.Clone(path)
	if _, known := m.names.LoadOrStore(name, name); !known {
		m.count.Add(1)
	}
	return name
}
