import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;

/** Drives whichever release of Kafka's Java client is on the class path. */
final class PlainDriver implements Driver {
    public static void main(String[] args) throws IOException {
        new PlainDriver().serve();
    }

    @Override
    public void produce(Session session) throws ExecutionException, InterruptedException {
        try (var producer = new KafkaProducer<String, String>(session.job().producerSettings())) {
            for (var sent : session.records().map(producer::send).toList()) {
                sent.get();
            }
        }
    }

    @Override
    public void consume(Session session) {
        var job = session.job();
        var stop = session.watchForStop();
        try (var consumer = new KafkaConsumer<String, String>(job.consumerSettings())) {
            var first = job.firstPartition();
            if (job.group().isEmpty()) {
                consumer.assign(List.of(first));
            } else {
                consumer.subscribe(List.of(job.topic()));
            }
            if (job.fromTime() != 0) {
                consumer.seek(first, consumer.offsetsForTimes(Map.of(first, job.fromTime())).get(first).offset());
            }
            while (!stop.isDone()) {
                var records = consumer.poll(Duration.ofMillis(100));
                session.reportOwned(consumer.assignment());
                records.forEach(session::reportRecord);
            }
        }
    }
}
