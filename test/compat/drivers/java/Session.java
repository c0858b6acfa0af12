import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.Socket;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** One job's connection to the Go tests. The drivers package describes the protocol. */
final class Session {
    private static final Gson JSON = new Gson();

    private record Header(String key, String value) { }

    private record Message(int partition, long offset, long timestamp, String key, String value,
            List<Header> headers) { }

    private final BufferedReader input;
    private final PrintWriter output;
    private final Job job;
    private List<Integer> owned = List.of();

    Session(Socket socket) throws IOException {
        input = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
        output = new PrintWriter(socket.getOutputStream(), true, UTF_8);
        job = JSON.fromJson(input.readLine(), Job.class);
    }

    Job job() {
        return job;
    }

    void run(Driver driver) {
        try {
            if ("produce".equals(job.role())) {
                driver.produce(this);
            } else {
                driver.consume(this);
            }
            emit("done", true);
        } catch (Exception failure) {
            var trace = new StringWriter();
            failure.printStackTrace(new PrintWriter(trace));
            emit("error", trace.toString());
        }
    }

    Stream<ProducerRecord<String, String>> records() {
        return input.lines().map(line -> {
            var message = JSON.fromJson(line, Message.class);
            var record = new ProducerRecord<>(job.topic(), message.key(), message.value());
            if (message.headers() != null) {
                message.headers().forEach(header -> record.headers().add(header.key(), header.value().getBytes(UTF_8)));
            }
            return record;
        });
    }

    /** Completes when the tests ask a consumer to stop. */
    CompletableFuture<Long> watchForStop() {
        return CompletableFuture.supplyAsync(() -> input.lines().count(), task -> new Thread(task).start());
    }

    void reportOwned(Collection<TopicPartition> partitions) {
        var now = partitions.stream().map(TopicPartition::partition).sorted().toList();
        if (!now.equals(owned)) {
            owned = now;
            emit("owned", now);
        }
    }

    void reportRecord(ConsumerRecord<String, String> record) {
        var headers = Arrays.stream(record.headers().toArray())
            .map(header -> new Header(header.key(), new String(header.value(), UTF_8)))
            .toList();
        emit("record", new Message(
            record.partition(), record.offset(), record.timestamp(), record.key(), record.value(), headers));
    }

    private void emit(String kind, Object body) {
        output.println(JSON.toJson(Map.of(kind, body)));
    }
}
