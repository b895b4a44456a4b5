package shed

import (
	"hash/maphash"
	"net/http"
)

// routeSegments is deep enough for /api/v1/orders/search.
const routeSegments = 4

// routeID hashes the route or, if that is not known, the likely shape of it. A
// wrong guess is safe: routes taken for one are shed together, and one taken for
// many is still watched as part of the whole.
func (s *Shedder) routeID(route string, r *http.Request) uint64 {
	if route != "" {
		return maphash.String(s.seed, route)
	}
	var usual [128]byte
	shape, path := append(usual[:0], r.Method[:min(len(r.Method), 8)]...), r.URL.Path
	for i, start, segments, digits := 0, 0, 0, false; i <= len(path) && segments <= routeSegments; i++ {
		switch {
		case i == len(path) || path[i] == '/':
			if !digits && i-start <= maxSegment {
				shape = append(shape, path[start:i]...)
			}
			shape, start, digits = append(shape, '/'), i+1, false
			segments++
		case path[i]-'0' <= 9:
			digits = true
		}
	}
	return maphash.Bytes(s.seed, shape)
}

// maxSegment is the length past which a segment is taken for an ID.
const maxSegment = 24
