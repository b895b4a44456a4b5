package rpc

import (
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestIsMethod(t *testing.T) {
	for path, want := range map[string]bool{
		"/shop.v1.Orders/Get": true, "/a.B/get_2": true,
		"": false, "/": false, "/.A/B": false, "/a./B": false, "/a.B/": false, "/a.B": false, "/a.B/C/D": false, "/x/a.B/C": false,
		"/example.com/abc123": false, "/a.B/123": false, "/a.B/C\n": false, "/a.B/" + strings.Repeat("C", 200): false,
	} {
		if IsMethod(path) != want {
			t.Errorf("IsMethod(%q) is not %v", path, want)
		}
	}
}

func TestProtocolOf(t *testing.T) {
	for _, c := range []struct {
		method, target, contentType string
		want                        Protocol
	}{
		{"POST", "/", "Application/GRPC; charset=utf-8", GRPC},
		{"POST", "/", "application/grpc-web-text+proto", WebText},
		{"POST", "/", "application/proto", ConnectUnary},
		{"POST", "/", "application/grpcx", None},
		{"POST", "/", "application/protobuf", None},
		{"GET", "/", "application/grpc", None},
		{"GET", "/?encoding=json&connect=v1", "", ConnectUnary},
		{"GET", "/?reconnect=v1", "", None},
	} {
		r := httptest.NewRequest(c.method, c.target, nil)
		r.Header.Set("Content-Type", c.contentType)
		if got := ProtocolOf(r); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestAHugeEndingIsNeitherKeptNorASuccess(t *testing.T) {
	const size = 1 << 20
	f := Frames{Protocol: ConnectStream}
	f.Scan(binary.BigEndian.AppendUint32([]byte{flagEndStream}, size))
	f.Scan(make([]byte, size-1))
	kept := len(f.ending)
	f.Scan([]byte{0})
	if status := f.Status(nil); kept > maxEnding || status == http.StatusOK || status >= http.StatusInternalServerError {
		t.Errorf("kept %d bytes, and judged it %d", kept, status)
	}
}

func FuzzFramesDoNotDependOnHowTheyAreCut(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x01x\x80\x00\x00\x00\x0fgrpc-status: 13"), uint8(3))
	f.Add([]byte("\x03\x00\x00\x00\x02\x1f\x8b\x00\xff\xff\xff\xff"), uint8(6))
	f.Fuzz(func(t *testing.T, body []byte, at uint8) {
		for _, p := range []Protocol{GRPC, Web, ConnectStream} {
			whole, cut, at := Frames{Protocol: p}, Frames{Protocol: p}, min(int(at), len(body))
			whole.Scan(body)
			cut.Scan(body[:at])
			cut.Scan(body[at:])
			if whole.Messages != cut.Messages || whole.Status(nil) != cut.Status(nil) {
				t.Errorf("whole %+v, cut %+v", whole, cut)
			}
		}
	})
}
