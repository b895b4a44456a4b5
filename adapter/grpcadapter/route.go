package grpcadapter

import (
	"net/http"

	"google.golang.org/grpc"

	"github.com/scupper-go/scupper/keyfunc"
)

// Route is a [keyfunc.Func] for guards inside the server interceptors. It keys by the method's full
// name, such as "/shop.Catalog/Search". A call to a server's unknown service handler is [keyfunc.Unmatched].
func Route(r *http.Request) string {
	if r.Pattern == "" {
		return keyfunc.Unmatched
	}
	return r.Pattern
}

// methodsOf returns the full names of a server's methods.
func methodsOf(server *grpc.Server) (names []string) {
	for service, info := range server.GetServiceInfo() {
		for _, method := range info.Methods {
			names = append(names, "/"+service+"/"+method.Name)
		}
	}
	return names
}
