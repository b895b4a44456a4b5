package guard_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"testing"

	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
	. "github.com/scupper-go/scupper/internal/testkit"
)

type sqlState string

func (s sqlState) Error() string    { return "state " + string(s) }
func (s sqlState) SQLState() string { return string(s) }

func TestAnswerIn(t *testing.T) {
	for want, errs := range map[guard.Answer][]error{
		guard.Final: {
			sql.ErrNoRows, fs.ErrNotExist, sqlState("23505"), sqlState("22P02"), backoff.Permanent(errors.New("no")), errors.New("redis: nil"),
			errors.New("Error 1062 (23000): Duplicate entry 'a' for key 'b'"), errors.New("Error 1452: Cannot add a child row"),
			errors.New("UNIQUE constraint failed: users.name"), errors.New("rpc error: code = NotFound desc = no"),
			errors.Join(errors.New("user"), sqlState("23503")),
		},
		guard.Conflict: {sqlState("40001"), errors.New("Error 1213 (40001): Deadlock found")},
		guard.NoAnswer: {
			sql.ErrConnDone, sqlState("08006"), sqlState("53300"), sqlState("57014"), sqlState(""), context.DeadlineExceeded,
			errors.New("Error 1203 (42000): too many connections"), &net.OpError{Op: "dial", Net: "unix", Err: fs.ErrNotExist},
		},
	} {
		for _, err := range errs {
			Equal(t, err.Error(), guard.AnswerIn(fmt.Errorf("query: %w", err)), want)
		}
	}
}

func TestMalformedIgnoresWhatAServerSaid(t *testing.T) {
	Equal(t, "malformed", guard.Malformed(errors.New(`malformed HTTP response "net/http: invalid header "`)), false)
}
