#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

static volatile int sink;

namespace shapes {

template <typename T> class Ring {
public:
    Ring() : cells_(new T[8]()) {}
    ~Ring() { delete[] cells_; }

    T operator[](int index) const
    {
        return cells_[index]; //! validated out-of-bounds `cells_[index]` use=wild //! other-path out-of-bounds use=tame trap=other-caller
    }

private:
    T *cells_;
};

struct Shape {
    virtual ~Shape() = default;
    virtual int sides() const { return 4; }
    int scale = 1;
};

} // namespace shapes

namespace {

void ring(int n)
{
    shapes::Ring<char> ring;
    sink = ring[n % 8]; //@tame `ring[n % 8]`
    sink = ring[n % 12]; //@wild `ring[n % 12]`
}

void element(int n)
{
    std::vector<char> to(8), from(8);
    to[n % 12] = from[n % 8]; //! validated out-of-bounds `to[n % 12]` //! reached out-of-bounds `from[n % 8]` trap=sibling
}

void algorithm(int n)
{
    std::vector<int> cells(8);
    std::fill_n(cells.begin(), n % 8, 1); //! reached out-of-bounds trap=next-door
    std::fill_n(cells.begin(), n % 12, 2); //! validated out-of-bounds `std::fill_n(cells.begin(), n % 12, 2)`
}

void dangling(int n)
{
    auto owner = std::make_unique<shapes::Shape>();
    shapes::Shape *shape = owner.get();
    if (n == 'D')
        owner.reset(); //@reset `owner.reset()`
    sink = shape->scale; //! validated use-after-free `shape->scale` free=reset //! other-path use-after-free free=end trap=other-free
    owner = nullptr; //@end `owner = nullptr`
}

void mismatch(int n)
{
    int *cells = new int[4];
    if (n == 'M')
        delete cells; //! validated invalid-free `delete cells`
    else
        delete[] cells; //! reached invalid-free trap=next-door
}

void lambda(int n)
{
    auto share = [n](int total) {
        return total / (n - 'Z'); //! validated division-by-zero
    };
    sink = share(100); //! reached division-by-zero trap=dispatcher
}

int odd(int n);

int even(int n)
{
    return n == 'R' ? 1 + odd(n) : 0;
}

int odd(int n)
{
    return 1 + even(n);
}

void forget(int n)
{
    auto *shape = new shapes::Shape;
    if (n != 'L')
        delete shape;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    switch (data[0]) {
    case 'a': ring(data[1]); break;
    case 'b': element(data[1]); break;
    case 'c': algorithm(data[1]); break;
    case 'd': dangling(data[1]); break;
    case 'e': mismatch(data[1]); break;
    case 'f': lambda(data[1]); break;
    case 'g': sink = even(data[1]); break;
    case 'h': forget(data[1]); break;
    }
    return 0;
}
