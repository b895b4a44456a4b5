package keyfunc

import (
	"net/http"
	"reflect"
	"sync"
)

// routeLister is the context of a request by which a guard asks a route function for all of
// its routes. Package internal/route describes the exchange.
type routeLister interface{ ListRoutes(patterns []string) }

// muxRoutes returns the patterns that [Route] can give for mux. A ServeMux has no method that
// lists them, so they are read from its tree. It reports false if that is not laid out as expected.
func muxRoutes(mux *http.ServeMux, depth int) (patterns []string, ok bool) {
	fields := reflect.ValueOf(mux).Elem()
	lock, tree := fields.FieldByName("mu"), fields.FieldByName("tree")
	if !lock.IsValid() || lock.Type() != reflect.TypeFor[sync.RWMutex]() || !tree.IsValid() {
		return nil, false
	}
	var found muxContents
	func() {
		mu := (*sync.RWMutex)(lock.Addr().UnsafePointer())
		mu.RLock()
		defer mu.RUnlock()
		found.collect(tree)
	}()
	for _, inner := range found.mounted {
		if inner != mux && depth > 0 {
			more, _ := muxRoutes(inner, depth-1)
			found.patterns = append(found.patterns, more...)
		}
	}
	return found.patterns, true
}

// muxContents is what the tree of one ServeMux holds.
type muxContents struct {
	patterns []string
	mounted  []*http.ServeMux
}

func (c *muxContents) collect(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		c.collect(v.Elem())
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			c.collect(element)
		}
	case reflect.Struct:
		if text := v.FieldByName("str"); text.Kind() == reflect.String {
			c.patterns = append(c.patterns, text.String())
			return
		}
		handler := v.FieldByName("handler")
		isMount := handler.Kind() == reflect.Interface && !handler.IsNil() && handler.Elem().Type() == reflect.TypeFor[*http.ServeMux]()
		if isMount {
			c.mounted = append(c.mounted, (*http.ServeMux)(handler.Elem().UnsafePointer()))
		}
		for field, value := range v.Fields() {
			if !isMount || field.Name != "pattern" { // Route never gives the pattern of a mount
				c.collect(value)
			}
		}
	default:
	}
}
