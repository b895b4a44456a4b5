package echoadapter

import (
	"errors"
	"reflect"
	"slices"

	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper"
)

// answeredKey marks the Context of a request whose error has been answered.
const answeredKey = "scupper.answered"

// answer turns a handler's error into a response now, while the guards are watching. echo
// would do it only after all middleware had returned.
func answer(c *echo.Context, err error) {
	if c.Get(answeredKey) != nil {
		return
	}
	c.Set(answeredKey, true)
	if !passOn(c, err) {
		c.Echo().HTTPErrorHandler(c, err)
	}
}

// passOn answers a refusal or the end of the request's context, of which echo would make a
// 500. It reports whether it did.
func passOn(c *echo.Context, err error) bool {
	if response, _ := echo.UnwrapResponse(c.Response()); response != nil && response.Committed {
		return false
	}
	_, refused := errors.AsType[*scupper.Rejection](err)
	cutShort := errors.Is(err, c.Request().Context().Err()) && echo.StatusCode(err) == 0
	if !refused && !cutShort {
		return false
	}
	scupper.WriteError(c.Response(), c.Request(), err)
	return true
}

// answerOnce stands outside every Wrap, and keeps an error that has been answered from echo's
// error handler. Wrapping that handler would not do, since programs often set it last.
func answerOnce(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c *echo.Context) error {
		err := next(c)
		if err == nil || c.Get(answeredKey) != nil || passOn(c, err) {
			return nil
		}
		return err
	}
}

// prepare adds answerOnce to e's Pre middleware, unless it is there.
func prepare(e *echo.Echo) {
	if e == nil {
		panic("echoadapter: the Echo is nil")
	}
	if !slices.ContainsFunc(e.PreMiddlewares(), isAnswerOnce) {
		e.Pre(answerOnce)
	}
}

func isAnswerOnce(m echo.MiddlewareFunc) bool {
	return reflect.ValueOf(m).Pointer() == reflect.ValueOf(answerOnce).Pointer()
}
