package rpc

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"io"
	"strings"
	"sync"
)

// A frame is a byte of flags, four bytes of length, and a payload.
const (
	prefixLength = 5

	flagCompressed = 0x01
	flagEndStream  = 0x02 // Connect's last frame
	flagTrailers   = 0x80 // gRPC-Web's last frame

	// maxEnding bounds what is kept of a last frame, before and after it is decompressed.
	maxEnding = 64 << 10
)

// Frames follows a body as it goes by. It counts the messages, and keeps only the last frame, in which
// gRPC-Web and Connect say how the call ended.
type Frames struct {
	Protocol Protocol
	Messages int

	prefix [prefixLength]byte
	filled int    // how much of the prefix has come
	left   uint32 // how much of the payload is still to come
	ending []byte
	code   Code
	ended  bool
}

// Scan takes the next part of the body.
func (f *Frames) Scan(p []byte) {
	for len(p) > 0 && !f.ended && f.Protocol != WebText {
		if f.filled < prefixLength {
			n := copy(f.prefix[f.filled:], p)
			f.filled, p = f.filled+n, p[n:]
			if f.filled < prefixLength {
				return
			}
			f.left = binary.BigEndian.Uint32(f.prefix[1:])
			if !f.inEnding() {
				f.Messages++
			}
		}
		n := int(min(int64(f.left), int64(len(p))))
		if f.inEnding() {
			f.ending = append(f.ending, p[:min(n, maxEnding-len(f.ending))]...)
		}
		f.left, p = f.left-uint32(n), p[n:]
		if f.left == 0 {
			f.endFrame()
		}
	}
}

func (f *Frames) inEnding() bool {
	return f.Protocol == Web && f.prefix[0]&flagTrailers != 0 || f.Protocol == ConnectStream && f.prefix[0]&flagEndStream != 0
}

func (f *Frames) endFrame() {
	if f.inEnding() {
		f.code, f.ended = f.readEnding(), true
	}
	f.filled, f.ending = 0, nil
}

// Ended reports whether the last frame has gone by.
func (f *Frames) Ended() bool { return f.ended }

func (f *Frames) readEnding() Code {
	text := f.ending
	if f.prefix[0]&flagCompressed != 0 && len(text) < maxEnding {
		text = gunzip(text)
	}
	switch {
	case len(text) >= maxEnding:
		// It is most likely an error that quotes the request, so it must be neither a success nor a failure.
		return Canceled
	case f.Protocol == Web:
		return codeInTrailerBlock(string(text))
	}
	return codeInEndStream(text)
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// gunzip returns nil for any other compression.
func gunzip(compressed []byte) []byte {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if reader.Reset(bytes.NewReader(compressed)) != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(reader, maxEnding)) // what came before an error is still worth reading
	return text
}

func codeInTrailerBlock(block string) Code {
	for line := range strings.Lines(block) {
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "grpc-status") {
			return parseCode(strings.TrimSpace(value))
		}
	}
	return OK
}

func codeInEndStream(message []byte) Code {
	var end struct {
		Error *struct {
			Code string `json:"code"`
		} `json:"error"`
	}
	if len(message) <= len("{}") || json.Unmarshal(message, &end) != nil || end.Error == nil {
		return OK
	}
	for code := Canceled; code <= Unauthenticated; code++ {
		if codes[code].name == end.Error.Code {
			return code
		}
	}
	return Unknown
}
