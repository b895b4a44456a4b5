package snippet

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/labstack/echo/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/adapter/grpcadapter"
	"github.com/scupper-go/scupper/adapter/oteladapter"
	"github.com/scupper-go/scupper/adapter/sqladapter"
	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/redisqueue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

var (
	ctx    context.Context
	err    error
	db     *sql.DB
	client redis.UniversalClient
	mux    *http.ServeMux

	products, orders, personalised, topTen http.Handler
	tenantKey, userKey                     struct{}

	authenticate func(http.Handler) http.Handler
	isPaying     func(*http.Request) bool
	operator     func(*http.Request) (string, bool)
	report       http.HandlerFunc
	ginReport    gin.HandlerFunc
	echoReport   echo.HandlerFunc
	upstream     *url.URL
	export       func(context.Context, []byte) error

	registerServices   func(grpc.ServiceRegistrar)
	authenticateCall   grpc.UnaryServerInterceptor
	authenticateStream grpc.StreamServerInterceptor

	ip, user, tenant  keyfunc.Func
	guards            *stack.Stack
	shared            store.Store
	measure           *metrics.Metrics
	limiter, outbound *ratelimit.Limiter
	shedder           *shed.Shedder
	circuit           *breaker.Breaker
	ladder            *degrade.Ladder
	compartment       *bulkhead.Bulkhead
	retrier           *retry.Retrier
	database          *sqladapter.Guard
	pool              *pgxpool.Pool
	exports           *queue.Queue
)
