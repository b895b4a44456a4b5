package listener

import (
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// handshakeLogInterval matches the throttle on logged refusals.
const handshakeLogInterval = 10 * time.Second

// ErrorLog returns a log for [http.Server.ErrorLog] that throttles failed handshakes, of which a
// flood would write a line each.
func ErrorLog(logger *slog.Logger) *log.Logger { return log.New(&errorLog{logger: logger}, "", 0) }

type errorLog struct {
	logger *slog.Logger

	mu         sync.Mutex
	next       time.Time
	suppressed int
}

func (l *errorLog) Write(p []byte) (int, error) {
	message := strings.TrimSuffix(string(p), "\n")
	if !strings.HasPrefix(message, "http: TLS handshake error") {
		l.logger.Error(message)
	} else if suppressed, due := l.due(); due {
		l.logger.Warn(message, "suppressed", suppressed)
	}
	return len(p), nil
}

func (l *errorLog) due() (suppressed int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Before(l.next) {
		l.suppressed++
		return 0, false
	}
	suppressed = l.suppressed
	l.next, l.suppressed = now.Add(handshakeLogInterval), 0
	return suppressed, true
}
