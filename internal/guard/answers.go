package guard

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/internal/backoff"
)

// Answer is what an error shows of the dependency that was called.
type Answer uint8

// The answers.
const (
	NoAnswer Answer = iota // it may be unwell
	Conflict               // it is well, and the call lost a race that it may win next time
	Final                  // it is well, and would say the same again
)

// AnswerIn returns the answer that err holds. It knows the usual drivers by their
// methods and messages, so that none is linked.
func AnswerIn(err error) Answer {
	if backoff.IsPermanent(err) {
		return Final
	}
	// A missing socket or program also matches fs.ErrNotExist.
	_, network := errors.AsType[*net.OpError](err)
	path, _ := errors.AsType[*fs.PathError](err)
	if err == nil || network || path != nil && path.Op == "fork/exec" || errors.Is(err, context.DeadlineExceeded) {
		return NoAnswer
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return Final
	}
	answer := NoAnswer
	walk(err, func(err error) { answer = max(answer, answerOf(err)) })
	return answer
}

// answerOf looks at one error, and not at those that it wraps.
func answerOf(err error) Answer {
	switch err := err.(type) { //nolint:errorlint // The caller walks the tree.
	case interface{ SQLState() string }:
		return answerOfSQLState(err.SQLState())
	case interface{ SQLErrorNumber() int32 }: // SQL Server
		return sqlServerAnswers[err.SQLErrorNumber()]
	}
	text := err.Error()
	switch {
	case slices.ContainsFunc(finalEndings, func(ending string) bool { return strings.HasSuffix(text, ending) }),
		slices.ContainsFunc(finalPhrases, func(phrase string) bool { return strings.Contains(text, phrase) }):
		return Final
	case text == "redis: transaction failed", strings.HasPrefix(text, "rpc error: code = Aborted "):
		return Conflict
	case strings.HasPrefix(text, "Error "):
		return answerOfMySQL(text)
	}
	return NoAnswer
}

var (
	finalEndings = []string{
		"no rows in result set", "record not found", "redis: nil", "redigo: nil returned",
		"memcache: cache miss", "mongo: no documents in result", "duplicated key not allowed",
	}
	finalPhrases = []string{
		"constraint failed", "E11000 duplicate key", "Duplicate entry '", "violates unique constraint", "WRONGTYPE ",
		"code = NotFound desc", "code = AlreadyExists desc", "code = InvalidArgument desc", "code = FailedPrecondition desc",
		"code = OutOfRange desc", "code = PermissionDenied desc", "code = Unauthenticated desc",
	}
	sqlServerAnswers = map[int32]Answer{515: Final, 547: Final, 2601: Final, 2627: Final, 2628: Final, 8152: Final, 1205: Conflict}
	mysqlError       = regexp.MustCompile(`^Error (\d+)(?: \((\w{5})\))?:`)
)

func answerOfSQLState(state string) Answer {
	switch state {
	case "40001", "40P01", "55P03": // a serialization failure, a deadlock, a lock that is taken
		return Conflict
	}
	switch state[:min(len(state), 2)] {
	case "02", "0A", "21", "22", "23", "42", "44", "45", "P0": // no data, bad data, a constraint, a bad statement, a raised error
		return Final
	}
	return NoAnswer
}

func answerOfMySQL(text string) Answer {
	match := mysqlError.FindStringSubmatch(text)
	if match == nil {
		return NoAnswer
	}
	switch number, state := match[1], match[2]; number {
	case "1203", "1226", "1461": // exhausted resources, which MySQL files under bad statements
		return NoAnswer
	case "1048", "1062", "1364", "1366", "1451", "1452", "3819": // bad data that may come with no state, or a general one
		return Final
	case "1213":
		return Conflict
	default:
		return answerOfSQLState(state)
	}
}

// walk visits err and every error that it wraps.
func walk(err error, visit func(error)) {
	if err == nil {
		return
	}
	visit(err)
	walk(errors.Unwrap(err), visit)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			walk(err, visit)
		}
	}
}
