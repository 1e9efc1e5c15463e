// A shop's books, as in the other languages here. Its objects move, so it prints no addresses,
// but the times between which its first thread is in each method.
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

public class Shop {
    record Order(long id, double price, long quantity) {}

    record Customer(double balance, String name) {}

    static double revenue(List<Order> orders, int step) {
        double sum = 0;
        for (int at = 0; at < orders.size(); at++) {
            Order order = orders.get(at * step & (orders.size() - 1));
            sum += order.price * order.quantity;
        }
        return sum;
    }

    static double owed(Map<Integer, Customer> customers) {
        double sum = 0;
        for (int at = 0; at < customers.size(); at++)
            sum += customers.get(at * 40501 & (customers.size() - 1)).balance;
        return sum;
    }

    public static void main(String[] arguments) throws InterruptedException {
        int count = 1 << Integer.parseInt(arguments[0]);
        List<Order> orders = new ArrayList<>();
        Map<Integer, Customer> customers = new HashMap<>();
        for (int at = 0; at < count; at++) {
            orders.add(new Order(at, 2, at));
            customers.put(at, new Customer(1, "x"));
        }
        double sum = 0;
        for (int round = 0; round < 24; round++) {
            long start = System.nanoTime();
            sum += revenue(orders, round % 4 > 0 ? 1 : 40501);
            long middle = System.nanoTime();
            if (round % 4 == 0)
                sum += owed(customers);
            long end = System.nanoTime();
            System.out.println("revenue " + start + " " + middle + "\nowed " + middle + " " + end);
        }
        AtomicLong hits = new AtomicLong();
        Runnable serve = () -> {
            for (int at = 0; at < 16 * count; at++)
                hits.incrementAndGet();
        };
        Thread other = new Thread(serve);
        other.start();
        serve.run();
        other.join();
        System.err.println(sum);
    }
}
