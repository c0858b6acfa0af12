package layout_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/wire/layout"
	"github.com/ikada-io/ikada/internal/admin"
)

func TestALayoutSpansExactlyWhatTheCodecWrites(t *testing.T) {
	for key, served := range api.Versions() {
		for version := served.Min; version <= served.Max && key != admin.Key; version++ {
			generator := rapid.Custom(func(t *rapid.T) kmsg.Request {
				request := key.Request()
				rapid.Bool().Draw(t, "") // a request may have no field
				scramble(t, reflect.ValueOf(request).Elem())
				request.SetVersion(version)
				return request
			})
			for seed := range 20 {
				body := generator.Example(seed).AppendTo(nil)
				measured := layout.Of(key, version).Measure(body, math.MaxInt64)
				require.True(t, measured.Whole, "%s v%d", key.Name(), version)
				require.LessOrEqual(t, measured.Size, int64(len(body))*layout.MaxExpansion)
				if len(body) > 0 {
					measured = layout.Of(key, version).Measure(body[:len(body)-1], math.MaxInt64)
					require.False(t, measured.Whole, "%s v%d", key.Name(), version)
				}
			}
		}
	}
}

func scramble(t *rapid.T, v reflect.Value) {
	switch tags, isTags := v.Addr().Interface().(*kmsg.Tags); {
	case isTags:
		if rapid.Bool().Draw(t, "tagged") {
			tags.Set(100, []byte("unknown"))
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			scramble(t, v.Field(i))
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 3, 3).Slice(0, rapid.IntRange(0, 3).Draw(t, "count")))
		for i := range v.Len() {
			scramble(t, v.Index(i))
		}
	case v.Kind() == reflect.Pointer && rapid.Bool().Draw(t, "present"):
		v.Set(reflect.New(v.Type().Elem()))
		scramble(t, v.Elem())
	case v.Kind() == reflect.String:
		v.SetString(rapid.StringN(0, 5, 200).Draw(t, "text"))
	case v.CanInt():
		v.SetInt(int64(rapid.Int8().Draw(t, "number")))
	}
}

func TestTheSizeFollowsTheElementsAndTheirTags(t *testing.T) {
	const count = 1000
	request := &kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, count)}
	measure := func() int64 {
		return layout.Of(kmsg.Metadata, 9).Measure(request.AppendTo(nil), math.MaxInt64).Size
	}
	bare := measure()
	require.GreaterOrEqual(t, bare, int64(count*reflect.TypeFor[kmsg.MetadataRequestTopic]().Size()))
	for i := range request.Topics {
		request.Topics[i].UnknownTags.Set(0, nil)
	}
	require.Greater(t, measure(), 5*bare)
}
