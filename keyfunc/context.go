package keyfunc

import (
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
)

// maxValueDepth ends the descent into a value whose type refers to itself.
const maxValueDepth = 8

// Context keys by a value in the request's context, such as the identity that
// authentication put there. A string, a number or a [fmt.Stringer] gives its text. An array,
// slice or struct made only of strings, numbers and booleans gives a hash of all of it. A
// pointer gives the key of what it points to.
//
// Any other value, such as a map or a struct that holds a time or a lock, may differ between
// one user's requests. Its key is unknown, and the function logs an error once, to [slog.Default].
func Context(key any) Func {
	var logged atomic.Bool
	return func(r *http.Request) string {
		value := r.Context().Value(key)
		text, ok := identify(reflect.ValueOf(value), maxValueDepth)
		if !ok && logged.CompareAndSwap(false, true) {
			slog.Error("scupper: keyfunc.Context cannot tell users apart by this value, so their key is unknown; store the user's ID, or give the type a String method",
				"context_key", fmt.Sprintf("%T", key), "type", fmt.Sprintf("%T", value))
		}
		return text
	}
}

// identify returns the key of a value. It reports false if such a value cannot name a user.
func identify(v reflect.Value, depth int) (key string, ok bool) {
	indirect := v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface
	switch {
	case !v.IsValid(), indirect && v.IsNil():
		return "", true
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), true
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true
	}
	if stringer, ok := reflect.TypeAssert[fmt.Stringer](v); ok {
		return stringer.String(), true
	}
	switch {
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	case indirect && depth > 0:
		return identify(v.Elem(), depth-1)
	case v.Kind() == reflect.Bool, v.Type().Size() == 0, !isPlain(v.Type(), depth):
		return "", false
	case v.Kind() == reflect.Slice && v.Len() == 0:
		return "", true
	}
	return Hash(string(appendPlain(nil, v))), true
}

// isPlain reports whether a type is made only of strings, numbers and booleans.
func isPlain(t reflect.Type, depth int) bool {
	if pkg := t.PkgPath(); depth == 0 || pkg == "time" || pkg == "sync" || strings.HasPrefix(pkg, "sync/") {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Array, reflect.Slice:
		return isPlain(t.Elem(), depth-1)
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type, depth-1) {
				return false
			}
		}
		return true
	case reflect.Map, reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return false
	default:
		return true
	}
}

// appendPlain appends a text that differs for any two unequal values of one plain type.
func appendPlain(text []byte, v reflect.Value) []byte {
	text = append(text, '(')
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			text = appendPlain(text, v.Elem())
		}
	case reflect.Array, reflect.Slice:
		for i := range v.Len() {
			text = appendPlain(text, v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			text = appendPlain(text, field)
		}
	default:
		text = fmt.Appendf(text, "%#v", v)
	}
	return append(text, ')')
}
