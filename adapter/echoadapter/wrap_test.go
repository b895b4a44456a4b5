package echoadapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/echoadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// spy notes what a guard would see.
type spy struct {
	status  int
	refused bool
}

func (s *spy) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w, rec := scupper.Track(w)
		next.ServeHTTP(w, r)
		s.status, s.refused = rec.Status(), rec.Rejection() != nil
	})
}

func failing(err error) echo.HandlerFunc { return func(*echo.Context) error { return err } }

func TestAnErrorIsAnsweredOnceAndSeenByAll(t *testing.T) {
	var outer, inner spy
	var seen []error
	note := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			err := next(c)
			seen = append(seen, err)
			_, status := echo.ResolveResponseStatus(c.Response(), err)
			Equal(t, "status for a logger", status, 418)
			return err
		}
	}
	e, broken := echo.New(), errors.New("broken")
	e.Use(note, echoadapter.Wrap(e, outer.watch), note)
	e.Pre(note)
	e.GET("/", failing(broken), echoadapter.Wrap(e, inner.watch))
	e.HTTPErrorHandler = func(c *echo.Context, err error) { _ = c.String(418, err.Error()) }

	w := Serve(e, Request("GET /"))
	Equal(t, "answer", fmt.Sprint(w.Code, " ", w.Body), "418 broken")
	Equal(t, "statuses seen", [2]int{outer.status, inner.status}, [2]int{418, 418})
	Equal(t, "errors seen", [3]error(seen), [3]error{broken, broken, broken})
	Equal(t, "Pre middleware", len(e.PreMiddlewares()), 2)
}

func TestAnErrorOutsideWrapIsLeftToEcho(t *testing.T) {
	e := echo.New()
	e.GET("/guarded", failing(echo.ErrForbidden), echoadapter.Wrap(e))
	e.GET("/", failing(echo.ErrUnauthorized))
	Equal(t, "guarded", Serve(e, Request("GET /guarded")).Code, 403)
	Equal(t, "unguarded", Serve(e, Request("GET /")).Code, 401)
}

func TestARejectionIsPassedOnInsideAndOutside(t *testing.T) {
	handler := failing(fmt.Errorf("calling: %w", &scupper.Rejection{Reason: scupper.ReasonBreakerOpen, RetryAfter: 3 * time.Second}))
	var s spy
	inside, bare := echo.New(), echo.New()
	inside.GET("/", handler, echoadapter.Wrap(inside, s.watch))
	bare.GET("/", handler)
	echoadapter.Route(bare)
	for _, h := range []http.Handler{inside, s.watch(bare)} {
		s = spy{}
		w := Serve(h, Request("GET /"))
		Equal(t, "answer", fmt.Sprint(w.Code, " ", w.Header().Get("Retry-After")), "503 3")
		Equal(t, "seen", s, spy{503, true})
	}
}

func TestTheEndOfTheContextIsNo500(t *testing.T) {
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	e := echo.New()
	e.GET("/", func(c *echo.Context) error { return c.Request().Context().Err() }, echoadapter.Wrap(e))
	Equal(t, "late", Serve(e, Request("GET /").WithContext(late)).Code, 504)
	Equal(t, "gone", Serve(e, Request("GET /").WithContext(gone)).Code, 499)
}

func TestAResponseThatHasBegunIsLeftAlone(t *testing.T) {
	e := echo.New()
	e.GET("/", func(c *echo.Context) error {
		return errors.Join(c.String(200, "part"), &scupper.Rejection{})
	}, echoadapter.Wrap(e))
	Equal(t, "body", Serve(e, Request("GET /")).Body.String(), "part")
}

func TestPanicReachesRecover(t *testing.T) {
	e := echo.New()
	e.Use(middleware.Recover(), echoadapter.Wrap(e, new(spy).watch))
	e.GET("/", func(*echo.Context) error { panic("broken") })
	Equal(t, "status", Serve(e, Request("GET /")).Code, 500)
}

func TestRequestAndWriterAreReplacedAndRestored(t *testing.T) {
	type key struct{}
	e := echo.New()
	e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			w, r := c.Response(), c.Request()
			err := next(c)
			Equal(t, "restored", c.Response() == w && c.Request() == r, true)
			return err
		}
	}, echoadapter.Wrap(e, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, "gold")))
		})
	}))
	e.GET("/:id", func(c *echo.Context) error {
		return c.JSON(202, []any{c.Param("id"), c.Request().Context().Value(key{})})
	})
	w := Serve(e, Request("GET /7"))
	Equal(t, "answer", fmt.Sprint(w.Code, " ", w.Body), "202 [\"7\",\"gold\"]\n")
}
