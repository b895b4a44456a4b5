package grpcadapter

import (
	"errors"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/rpc"
)

// refusal is a guard's refusal as a gRPC error.
type refusal struct {
	rejection *scupper.Rejection
	announced bool // the call's trailer has its pushback; clients take a second one for "do not retry"
}

func (r *refusal) Error() string { return r.rejection.Error() }

func (r *refusal) Unwrap() error { return r.rejection }

// GRPCStatus gives the reason but not the guard, as the response to a refused HTTP request does.
func (r *refusal) GRPCStatus() *status.Status {
	return status.New(codes.Code(rpc.RefusalCode(r.status())), "scupper: refused: "+r.rejection.Reason.String())
}

func (r *refusal) status() int {
	if given := r.rejection.Status; given >= http.StatusBadRequest {
		return given
	}
	return r.rejection.Reason.Status()
}

// refusalIn returns the refusal in err's chain, or nil.
func refusalIn(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if rej, _ := errors.AsType[*scupper.Rejection](err); rej != nil {
		return &refusal{rejection: rej}
	}
	return nil
}

// statusOf returns the HTTP status by which guards judge a call that ended with err. It finds the
// code as a grpc-go server does.
func statusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	return rpc.Code(s.Code()).Status()
}

// errorFor returns the error of a call that a middleware or a transport answered by itself.
func errorFor(httpStatus int) error {
	code := rpc.ErrorCode(httpStatus)
	switch {
	case httpStatus < http.StatusBadRequest:
		return status.Error(codes.Internal, "a middleware answered the call, but with no message")
	case httpStatus == http.StatusBadRequest:
		code = rpc.InvalidArgument
	case httpStatus < header.StatusClientClosed:
		code = rpc.RefusalCode(httpStatus)
	}
	return status.Error(codes.Code(code), http.StatusText(httpStatus))
}
