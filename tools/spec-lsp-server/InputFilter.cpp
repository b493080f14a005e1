//===- InputFilter.cpp - Keeps from the server what it cannot parse -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "InputFilter.h"

#include "spec/Target/SourceLimits.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/LSP/Logging.h"
#include "llvm/Support/LSP/Protocol.h"
#include "llvm/Support/LSP/Transport.h"

using namespace mlir::spec;
namespace json = llvm::json;
namespace lsp = llvm::lsp;

/// The protocol's headers start with "Content-". Tests write bare messages.
static lsp::JSONStreamStyle detectStyle(std::FILE *client) {
  int first = std::getc(client);
  std::ungetc(first, client);
  return first == 'C' ? lsp::Standard : lsp::Delimited;
}

/// The server asks for whole documents, so a change holds one too.
static json::Value *findText(json::Object &params, json::Object &document) {
  json::Array *changes = params.getArray("contentChanges");
  json::Object *holder =
      changes && !changes->empty() ? changes->front().getAsObject() : &document;
  return holder ? holder->get("text") : nullptr;
}

/// Empties a document that passes a limit, and returns the error to publish.
static std::optional<json::Value> refuseExcess(json::Value &message) {
  json::Object *root = message.getAsObject();
  json::Object *params = root ? root->getObject("params") : nullptr;
  json::Object *document = params ? params->getObject("textDocument") : nullptr;
  json::Value *text = document ? findText(*params, *document) : nullptr;
  std::optional<Excess> excess =
      text ? findExcess(text->getAsString().value_or("")) : std::nullopt;
  if (!excess)
    return std::nullopt;
  *text = "";

  lsp::Diagnostic error;
  error.range = lsp::Position(excess->line - 1, excess->column - 1);
  error.severity = lsp::DiagnosticSeverity::Error;
  error.source = "spec";
  error.message = excess->message;
  return json::Object{{"uri", document->getString("uri").value_or("").str()},
                      {"version", document->getInteger("version").value_or(0)},
                      {"diagnostics", json::Array{error}}};
}

namespace {
class MessageFilter {
public:
  explicit MessageFilter(std::FILE *client) : client(client) {}

  size_t read(char *bytes, size_t size) {
    while (unread.empty() && !std::feof(client) && !std::ferror(client)) {
      publishRefusal();
      readMessage();
    }
    llvm::StringRef piece = unread.take_front(size);
    unread = unread.drop_front(piece.size());
    llvm::copy(piece, bytes);
    return piece.size();
  }

private:
  /// The server reads on once it has published its own errors for the empty
  /// document, which this one must replace.
  void publishRefusal() {
    if (std::optional<json::Value> params = std::exchange(refusal, {}))
      lsp::JSONTransport(client, llvm::outs())
          .notify("textDocument/publishDiagnostics", std::move(*params));
  }

  void readMessage() {
    if (!style)
      style = detectStyle(client);
    std::string text;
    if (failed(
            lsp::JSONTransportInputOverFile(client, *style).readMessage(text)))
      return;
    if (std::optional<Excess> excess = findExcess(text))
      return lsp::Logger::error("Dropped a message: {0}", excess->message);
    if (auto message = llvm::expectedToOptional(json::parse(text))) {
      refusal = refuseExcess(*message);
      text = llvm::formatv("{0}", *message);
    }
    framed = style == lsp::Delimited
                 ? text + "\n// -----\n"
                 : "Content-Length: " + std::to_string(text.size()) +
                       "\r\n\r\n" + text;
    unread = framed;
  }

  std::FILE *client;
  std::optional<lsp::JSONStreamStyle> style;
  std::string framed;
  llvm::StringRef unread;
  std::optional<json::Value> refusal;
};
} // namespace

std::FILE *mlir::spec::filterMessages(std::FILE *client) {
  cookie_io_functions_t functions{};
  functions.read = [](void *filter, char *bytes, size_t size) -> ssize_t {
    return static_cast<MessageFilter *>(filter)->read(bytes, size);
  };
  functions.close = [](void *filter) {
    delete static_cast<MessageFilter *>(filter);
    return 0;
  };
  return fopencookie(new MessageFilter(client), "r", functions);
}
