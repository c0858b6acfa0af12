import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * A share consumer that does with each record what its value says: "accept", "reject", "release" at every delivery,
 * "retry", which is to release it once, or "renew", which is to renew its lock and accept it when it comes back.
 *
 * <p>Arguments: brokers, group, topic.
 */
final class ShareWorker {
    private static final Set<String> RENEWED = new HashSet<>();

    private ShareWorker() {
    }

    public static void main(String[] args) {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", args[0],
            "group.id", args[1],
            "share.acknowledgement.mode", "explicit",
            "key.deserializer", StringDeserializer.class,
            "value.deserializer", StringDeserializer.class);
        try (var consumer = new KafkaShareConsumer<String, String>(settings)) {
            consumer.subscribe(List.of(args[2]));
            while (true) {
                for (var delivered : consumer.poll(Duration.ofMillis(200))) {
                    consumer.acknowledge(delivered, answer(delivered));
                }
                consumer.commitSync();
            }
        }
    }

    private static AcknowledgeType answer(ConsumerRecord<String, String> delivered) {
        return switch (delivered.value()) {
            case "reject" -> AcknowledgeType.REJECT;
            case "release" -> AcknowledgeType.RELEASE;
            case "retry" ->
                delivered.deliveryCount().orElseThrow() == 1 ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT;
            case "renew" -> RENEWED.add(delivered.key()) ? AcknowledgeType.RENEW : AcknowledgeType.ACCEPT;
            default -> AcknowledgeType.ACCEPT;
        };
    }
}
