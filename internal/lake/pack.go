package lake

import (
	"encoding/base64"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/mr2/mr2/internal/storage"
)

// Every engine that loads the table parses its properties, so a longer page is compressed.
const maxPlainPage = 1 << 10

var packedPage = storage.Envelope{Kind: "packed-page", Version: 1}

// pack returns a page as a property's value.
func pack(page string) (string, error) {
	if len(page) <= maxPlainPage {
		return page, nil
	}
	compressed, err := compress(page, "")
	return string(packedPage.Seal(base64.StdEncoding.AppendEncode(nil, compressed))), err
}

func unpack(value string) (string, error) {
	if !strings.HasPrefix(value, "mr2 "+packedPage.Kind+" ") {
		return value, nil
	}
	body, err := packedPage.Open([]byte(value))
	if err != nil {
		return "", err
	}
	compressed, err := base64.StdEncoding.AppendDecode(nil, body)
	if err != nil {
		return "", err
	}
	page, err := expand(compressed, "")
	return string(page), err
}

// compress returns nil for no page. The result is small where the two have much in common.
func compress(page, dictionary string) ([]byte, error) {
	if page == "" {
		return nil, nil
	}
	options := []zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression)}
	if dictionary != "" {
		options = append(options, zstd.WithEncoderDictRaw(1, []byte(dictionary)))
	}
	encoder, err := zstd.NewWriter(nil, options...)
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll([]byte(page), nil), encoder.Close()
}

func expand(compressed []byte, dictionary string) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderDictRaw(1, []byte(dictionary)))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(compressed, nil)
}
