package sqladapter

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
)

// A function may return errors of its own, such as "out of stock". So an error counts against the
// database only if it is known to be the database's.

// These are SQLSTATE codes, or the classes with which codes begin.
var (
	statesOfNoEntry    = []string{"53300", "57P03", "08001", "08004"} // too many connections, starting up, turned away
	statesOfLostLink   = []string{"08000", "08003", "08006", "57P01", "57P02", "57P05"}
	statesOfUnwellness = []string{"28", "3D", "53", "57", "58", "XX"} // no login, no database, no resources, stopped, broken
)

// unwell reports whether err shows that the database is dead, hung or out of resources.
func unwell(err error) bool {
	if err == nil || foreign(err) {
		return false
	}
	return disconnected(err) || errors.Is(err, context.DeadlineExceeded) || hasState(err, statesOfUnwellness)
}

// transient reports whether work that failed with err may well succeed at once. A timeout is not
// transient, since slow work that is repeated only adds to the load.
func transient(err error) bool {
	return !foreign(err) && !errors.Is(err, context.DeadlineExceeded) && (guard.AnswerIn(err) == guard.Conflict || disconnected(err))
}

// foreign reports whether err is marked as permanent, or came from an HTTP call.
func foreign(err error) bool {
	_, http := errors.AsType[*url.Error](err)
	return http || backoff.IsPermanent(err)
}

// disconnected reports whether a connection was lost or could not be made.
func disconnected(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, lookup := errors.AsType[*net.DNSError](err)
	return network || lookup || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		hasState(err, statesOfNoEntry) || hasState(err, statesOfLostLink) ||
		strings.HasSuffix(err.Error(), "conn closed") || strings.HasSuffix(err.Error(), "invalid connection") // pgx, MySQL
}

// unsent reports whether a statement that failed with err surely did not reach the database.
// A driver may return ErrBadConn only then.
func unsent(err error) bool {
	op, _ := errors.AsType[*net.OpError](err)
	return op != nil && op.Op == "dial" || errors.Is(err, driver.ErrBadConn) || hasState(err, statesOfNoEntry)
}

type stateError interface {
	error
	SQLState() string
}

func hasState(err error, prefixes []string) bool {
	answer, ok := errors.AsType[stateError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(answer.SQLState(), prefix) })
}

// withCause adds the cause of ctx's end to the errors with which drivers hide it.
func withCause(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	cause := context.Cause(ctx)
	if _, refused := errors.AsType[*scupper.Rejection](cause); refused && errors.Is(err, ErrCommitUnknown) {
		return err // a Rejection would tell the client to try again
	}
	if !errors.Is(err, cause) && (errors.Is(err, context.Canceled) || errors.Is(err, sql.ErrTxDone) || disconnected(err)) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}
