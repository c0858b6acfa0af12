package web

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// collector is a Prometheus collector that reads its values at each scrape.
type collector func(series)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c(series{out, map[string]*prometheus.Desc{}})
}

// series adds samples to one scrape. Its methods take labels as alternating names and values.
type series struct {
	out       chan<- prometheus.Metric
	described map[string]*prometheus.Desc
}

func (s series) gauge(name, help string, value int64, labels ...string) {
	s.add(prometheus.GaugeValue, name, help, float64(value), labels)
}

func (s series) counter(name, help string, value int64, labels ...string) {
	s.add(prometheus.CounterValue, name+"_total", help, float64(value), labels)
}

func (s series) add(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labelValue(labels[i+1]))
	}
	if s.described[name] == nil {
		s.described[name] = prometheus.NewDesc("ikada_"+name, help, names, nil)
	}
	s.out <- prometheus.MustNewConstMetric(s.described[name], kind, value, values...)
}

func labelValue(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

// newRegistry returns a registry with the metrics of the process, and those that collect adds at each scrape.
func newRegistry(collect collector) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collect)
	return registry
}
