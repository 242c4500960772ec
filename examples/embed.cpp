// Prints a crop's embedding, from an OpenVINO export: embed MODEL.xml IMAGE
//
// g++ -std=c++17 embed.cpp -o embed $(pkg-config --cflags --libs opencv4 openvino)

#include <algorithm>
#include <iostream>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <openvino/openvino.hpp>

int main(int count, char** arguments) {
  cv::Mat image = count == 3 ? cv::imread(arguments[2]) : cv::Mat();
  if (image.empty()) {
    std::cerr << "Give a model and an image that can be read.\n";
    return 1;
  }
  ov::Core core;
  auto model = core.compile_model(arguments[1], "CPU", ov::hint::inference_precision(ov::element::f32));
  auto shape = model.input("images").get_partial_shape();
  int height = shape[1].get_length(), width = shape[2].get_length();

  cv::cvtColor(image, image, cv::COLOR_BGR2RGB);
  image.convertTo(image, CV_32F);
  cv::resize(image, image, {std::min(image.cols, width), std::min(image.rows, height)}, 0, 0, cv::INTER_AREA);
  cv::resize(image, image, {width, height}, 0, 0, cv::INTER_LINEAR);

  auto request = model.create_infer_request();
  request.set_input_tensor(ov::Tensor(ov::element::f32, {1, size_t(height), size_t(width), 3}, image.data));
  request.infer();
  auto embedding = request.get_tensor("embedding");
  for (size_t n = 0; n < embedding.get_size(); ++n) std::cout << embedding.data<float>()[n] << "\n";
}
