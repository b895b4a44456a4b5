// Package rpc is what the guards know of gRPC, gRPC-Web and Connect: their status codes, and how
// calls and errors look on the wire.
package rpc

import (
	"net/http"
	"time"

	"github.com/scupper-go/scupper/internal/header"
)

// Code is a gRPC status code. Connect has the same ones.
type Code uint32

// The codes, as gRPC numbers them.
const (
	OK Code = iota
	Canceled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

// codes has each code's name in Connect, and the HTTP status that google.rpc.Code and Connect both give it.
// Unimplemented is judged as 404 and not 501, because any client gets it by asking for an unknown method.
var codes = [...]struct {
	name   string
	status int
}{
	OK:                 {"ok", http.StatusOK},
	Canceled:           {"canceled", header.StatusClientClosed},
	Unknown:            {"unknown", http.StatusInternalServerError},
	InvalidArgument:    {"invalid_argument", http.StatusBadRequest},
	DeadlineExceeded:   {"deadline_exceeded", http.StatusGatewayTimeout},
	NotFound:           {"not_found", http.StatusNotFound},
	AlreadyExists:      {"already_exists", http.StatusConflict},
	PermissionDenied:   {"permission_denied", http.StatusForbidden},
	ResourceExhausted:  {"resource_exhausted", http.StatusTooManyRequests},
	FailedPrecondition: {"failed_precondition", http.StatusBadRequest},
	Aborted:            {"aborted", http.StatusConflict},
	OutOfRange:         {"out_of_range", http.StatusBadRequest},
	Unimplemented:      {"unimplemented", http.StatusNotFound},
	Internal:           {"internal", http.StatusInternalServerError},
	Unavailable:        {"unavailable", http.StatusServiceUnavailable},
	DataLoss:           {"data_loss", http.StatusInternalServerError},
	Unauthenticated:    {"unauthenticated", http.StatusUnauthorized},
}

// Status returns the HTTP status by which guards judge a call that ended with c.
func (c Code) Status() int { return codes[c.known()].status }

func (c Code) known() Code {
	if c >= Code(len(codes)) {
		return Unknown
	}
	return c
}

// RefusalCode returns the code for a refusal that has the given HTTP status: ResourceExhausted for
// the client's own excess, and Unavailable for the service's trouble.
func RefusalCode(status int) Code {
	switch status {
	case http.StatusTooManyRequests:
		return ResourceExhausted
	case http.StatusUnauthorized:
		return Unauthenticated
	case http.StatusForbidden:
		return PermissionDenied
	case http.StatusUnprocessableEntity:
		return InvalidArgument
	}
	return Unavailable
}

// PushbackKey is the trailer in which a server tells a gRPC client when to retry.
const PushbackKey = "grpc-retry-pushback-ms"

// Pushback returns the value of [PushbackKey] for a refusal: its wait rounded up to milliseconds, or
// "-1", which means "do not retry", if waiting will not help.
func Pushback(retryAfter time.Duration) string {
	if retryAfter <= 0 {
		return "-1"
	}
	const most = 1<<31 - 1 // clients read it as a 32-bit integer
	return header.Decimal(min(int64((retryAfter-1)/time.Millisecond)+1, most))
}

// The methods of gRPC's health service.
const (
	HealthCheck = "/grpc.health.v1.Health/Check"
	HealthList  = "/grpc.health.v1.Health/List"
	HealthWatch = "/grpc.health.v1.Health/Watch"
)

// IsHealthMethod reports whether a method's full name is one of the health service's.
func IsHealthMethod(method string) bool {
	return method == HealthCheck || method == HealthList || method == HealthWatch
}
